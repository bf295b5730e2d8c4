generatorName: go
gitHost: example.com
gitUserId: regline
gitRepoId: client
additionalProperties:
  packageName: regline
  enumClassPrefix: true
  withGoMod: true
  # A later release may add a field to an answer.
  disallowAdditionalPropertiesIfNotPresent: false
globalProperties:
  apiTests: false
  modelTests: false
