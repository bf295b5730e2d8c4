export default {
  input: "./with-binary-files.json",
  output: "typescript",
  plugins: ["@hey-api/client-fetch", "@hey-api/typescript", "@hey-api/sdk"],
};
