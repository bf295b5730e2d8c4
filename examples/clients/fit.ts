import { fit, predict } from "./typescript";

const baseUrl = process.argv[2];
const times = [1790000000, 1790000010, 1790000020, 1790000030];

const line = await fit({ baseUrl, body: { x: times, y: [1, 2, 4, 5] }, throwOnError: true });
console.log(line.data.coefficients.slope.estimate);

const later = await predict({ baseUrl, body: { model: line.data.model, x: [1790000040] } });
console.log(later.data?.predicted[0]);

const refused = await fit({ baseUrl, body: { x: [1, 1], y: [1, 2] } });
console.log(refused.error?.code);
