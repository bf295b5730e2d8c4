project_name_override: regline-client
package_name_override: regline_client
# An option is a string, such as missing="drop", which a type checker can check.
literal_enums: true
content_type_overrides:
  # The generator has no way to send or receive these, but it can treat them as bytes.
  text/csv: application/octet-stream
  image/svg+xml: application/octet-stream
  application/vnd.apache.parquet: application/octet-stream
  application/vnd.apache.arrow.file: application/octet-stream
  image/png: application/octet-stream
