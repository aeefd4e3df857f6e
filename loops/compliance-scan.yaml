# A monitor: it reports what opens and closes, and keeps evidence of each clean night.
# Add a worker to have each finding fixed.
description: Scan for secrets, personal data in logs and switched-off safeguards
schedule: "0 2 * * *"
repo: ../your-repository
detect:
  catalogue: [secrets, pii, tls]    # also: ci, tests, and your own tags
