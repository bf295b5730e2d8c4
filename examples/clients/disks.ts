import { readFileSync } from "node:fs";
import { fitGroups, plot, sampleCsv, tableFits } from "./typescript";

const options = { baseUrl: process.argv[2], throwOnError: true } as const;
const query = { x: "time", y: "used", groups: "host" };
const file = { ...options, query, body: readFileSync(process.argv[3], "utf8") };

const sample = await sampleCsv(file);
const fits = await fitGroups({ ...options, body: { ...sample.data, at_y: [90] } });
for (const { key, fit } of fits.data.groups) {
  console.log(key, fit?.calibration?.estimates[0].time?.slice(0, 10));
}

const table = await tableFits({ ...file, parseAs: "blob" });
console.log((await table.data.text()).slice(0, 7));

const times = ["2026-03-01", "2026-03-02", "2026-03-03"];
const image = await plot({ ...options, body: { times, y: [61, 62, 64] } });
console.log((await image.data.text()).slice(0, 5));
