- id: opwire-schema-diff
  name: opwire-schema diff
  description: Stop a schema edit that breaks stored files, unless its lock accepts it.
  entry: opwire-schema hook diff
  language: python
  files: ^schema/.*\.ya?ml$|\.fbs$
  always_run: true
  require_serial: true
- id: opwire-schema-lock
  name: opwire-schema lock
  description: Stop a schema edit that its lock does not yet record.
  entry: opwire-schema hook lock
  language: python
  files: ^schema/.*\.ya?ml$|\.fbs$
  always_run: true
  require_serial: true
