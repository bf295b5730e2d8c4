# Build the image, push it to your registry, and name it below. docs/operations.md gives the
# reasons for the figures. No pod starts until the tokens exist:
#   kubectl create secret generic regline --from-literal=api-keys=TOKEN
apiVersion: apps/v1
kind: Deployment
metadata:
  name: regline
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: regline }
  template:
    metadata:
      labels: { app: regline }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      terminationGracePeriodSeconds: 30 # the lame duck's 5 s and the shutdown's 20 s, with room
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: regline
          image: regline:3.0.0
          ports:
            - { name: http, containerPort: 8000 }
          env:
            - { name: REGLINE_LAME_DUCK_SECONDS, value: "5" }
            - name: REGLINE_API_KEYS
              valueFrom:
                secretKeyRef: { name: regline, key: api-keys }
          resources:
            requests: { cpu: "1", memory: 1200Mi }
            limits: { memory: 4Gi }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 30
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 1
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp # matplotlib's font cache, and the metrics of several workers
          emptyDir: { sizeLimit: 64Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: regline
spec:
  selector: { app: regline }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: regline
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: regline }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
