# The server that stands for S3, and what uploads to it, in .env/minio.
channels: [conda-forge, nodefaults]
dependencies:
  - minio-server
  - curl
