domains:
  pii:
    terms: [pii, ssn, date of birth, phone number, email address]
  auth:
    terms: [auth, login, password, permission, jwt, oauth]
  payments:
    terms: [payment, billing, charge, refund, card number, stripe, invoice, tax, discount]
  controls:
    paths: [.github/, .gitlab-ci.yml, CLAUDE.md, AGENTS.md, .claude/, CODEOWNERS, .gitattributes, .gitignore,
            .gitmodules, loopd.yaml, "loops/*.yaml", "policies/*.yaml", evals/]
  opaque: {}
