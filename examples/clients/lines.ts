// A slope within groups, Deming's line, and a line on log10 of x. Usage: lines.ts URL
import { fit, fitDeming, fitGroups } from "./typescript";

const baseUrl = process.argv[2];
const options = { baseUrl, signal: AbortSignal.timeout(60_000), throwOnError: true } as const;

const scores = { x: [1, 2, 3, 4, 5, 6], y: [80, 84, 86, 61, 62, 66], groups: [..."aaabbb"] };
const classes = await fitGroups({ ...options, body: scores });
console.log(classes.data.common_slope?.estimate);

const readings = { x: [4, 5, 7, 8, 11], y: [5, 4, 8, 7, 12], variance_ratio: 2 };
const methods = await fitDeming({ ...options, body: readings });
console.log(methods.data.coefficients.slope.estimate);

const dilutions = { x: [10, 100, 1000], y: [34.9, 31.5, 28.3] };
const assay = await fit({ ...options, body: { ...dilutions, x_transform: "log10" } });
console.log(assay.data.coefficients.slope.estimate);
