// A fit, a prediction from its model, and a problem. Usage: fit.ts URL
import { fit, predict } from "./typescript";

const options = { baseUrl: process.argv[2], signal: AbortSignal.timeout(60_000) };
const times = [1790000000, 1790000010, 1790000020, 1790000030];

const line = await fit({ ...options, body: { x: times, y: [1, 2, 4, 5] }, throwOnError: true });
console.log(line.data.coefficients.slope.estimate);

const later = await predict({ ...options, body: { model: line.data.model, x: [1790000040] } });
console.log(later.data?.predicted[0]);

const refused = await fit({ ...options, body: { x: [1, 1], y: [1, 2] } });
console.log(refused.error?.code);
