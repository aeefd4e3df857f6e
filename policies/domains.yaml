domains:
  pii: {}
  auth: {}
  payments: {}
  controls: {}
  opaque: {}
