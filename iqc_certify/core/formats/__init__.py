"""The file formats of a certificate. docs/certificate-format.md specifies them."""
