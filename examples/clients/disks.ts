// When will each disk be full? Also saves a table and a plot. Usage: disks.ts URL FILE FOLDER
import { readFileSync, writeFileSync } from "node:fs";
import { forecast, plot, sampleCsv, tableFits } from "./typescript";

const [baseUrl, readings, folder] = process.argv.slice(2);
const options = { baseUrl, signal: AbortSignal.timeout(60_000), throwOnError: true } as const;
const columns = { x: "time", y: "used", missing: "drop" } as const;

const body = new Blob([new Uint8Array(readFileSync(readings))]);
const sample = await sampleCsv({ ...options, body, query: { ...columns, groups: "host" } });
const disks = await forecast({ ...options, body: { ...sample.data, at_y: [90] } });
for (const disk of disks.data.series) {
  for (const full of disk.reaches) console.log(disk.key, full.time ?? "never");
}

const table = await tableFits({ ...options, body, query: { ...columns, at_y: [80, 90] } });
writeFileSync(`${folder}/fits`, new Uint8Array(await table.data.arrayBuffer()));

const { x, y, time_unit, missing } = sample.data;
const image = await plot({ ...options, body: { x, y, time_unit, missing }, query: { format: "png" } });
writeFileSync(`${folder}/plot.png`, new Uint8Array(await image.data.arrayBuffer()));
