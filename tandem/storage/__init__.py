"""Where uploads, samples and releases are kept: a plain folder, or an S3 bucket."""
