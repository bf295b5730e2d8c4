export default {
  input: "../../openapi/openapi.json",
  output: "typescript",
  plugins: ["@hey-api/client-fetch", "@hey-api/typescript", "@hey-api/sdk"],
};
