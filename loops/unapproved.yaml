# A monitor: it reports each commit on the branch that touches a domain, and that nobody approved.
description: Find sensitive commits that nobody approved
schedule: "@daily"
repo: https://github.com/example/your-repository
detect:
  unapproved: [auth, payments, pii]    # add  since: 2027-01-01  to look back before the loop was added
