# The built-in catalogue. Its examples are in the tests, so that no command pays for checking them.
catalogue:
  secret-token:
    message: &no-secrets Commit no keys, tokens or passwords. Read them from the environment, and rotate any that leaked.
    tags: [secrets, security, compliance]
    control: SOC 2 CC6.1
    forbid:
      - '\b(?:AKIA|ASIA)[A-Z0-9]{16}\b'
      - '(?i:aws_?secret_?(?:access_?)?key)\W{1,6}(?P<value>[A-Za-z0-9/+]{40})'
      - '\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,}|glpat-[\w-]{20,})'
      - '\b(?:xox[abeprs]|xapp-\d)-[0-9A-Z]{8,}-[A-Za-z0-9-]{10,}'
      - 'hooks\.slack\.com/services/T[A-Z0-9]{8,}/B[A-Z0-9]{8,}/(?P<value>[A-Za-z0-9]{24})'
      - '\b[sr]k_live_[A-Za-z0-9]{20,}'
      - '\bsk-(?:(?:ant|proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b)'
      - '\b(?:AIza[\w-]{35}|GOCSPX-[\w-]{28})'
      - '\b(?:npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,}|hf_[A-Za-z]{34}\b|dckr_pat_[\w-]{27})'
      - '\b(?:SG\.[\w-]{22}\.[\w-]{43}|shp(?:at|ss|ca)_[a-f0-9]{32}|do[po]_v1_[a-f0-9]{64}|hvs\.[\w-]{90,})'
      - '\bAccountKey=(?P<value>[A-Za-z0-9+/]{86}==)'
    unless: '(?i)example|x{8}|0{12}|your|redacted|^Eby8vdM02xN'  # the last is Azure's published emulator key

  private-key:
    message: *no-secrets
    tags: [secrets, security, compliance]
    control: SOC 2 CC6.1
    paths: ["!test/", "!tests/", "!__tests__/", "!spec/", "!testdata/", "!*[._-]test.*"]
    forbid: '-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\\+[nr]|[\s"'',#+]|[A-Z][\w-]+: [^\n\\]*)*(?P<value>[A-Za-z0-9+/=]{40,}(?:(?:\\+[nr]|[\s"'',#+])+[A-Za-z0-9+/=]+)*)'

  hard-coded-password:
    message: *no-secrets
    tags: [secrets, security, compliance]
    control: SOC 2 CC6.1
    paths: &not-samples
      - "**"
      - "!test/"
      - "!tests/"
      - "!__tests__/"
      - "!__mocks__/"
      - "!spec/"
      - "!e2e/"
      - "!cypress/"
      - "!.ci/"
      - "!*[._-]ci.*"
      - "!seed*/"
      - "!testdata/"
      - "!fixtures/"
      - "!test_*"
      - "!*[._-]test.*"
      - "!*[._-]spec.*"
      - "!conftest.py"
      - "!docs/"
      - "!examples/"
      - "!sample*/"
      - "!.env.test"
      - "!*.example"
      - "!*.sample"
      - "!locale*/"
      - "!*Test.*"
      - "!*Tests.*"
      - "!*.md"
      - "!*.mdx"
      - "!*.rst"
      - "!vendor/"
      - "!node_modules/"
      - "!*.min.js"
    forbid:
      - '(?i:passw(?:or)?d|secret(?:_?key)?|(?:api|access|auth)_?(?:key|token))["'']?\]? *(?::=|=>|=|:|: ?\w+ =) *["''](?P<value>[^\s"'']{8,})["'']'
      - '^[ -]*(?:export |ENV )?[\w.]*(?i:passw(?:or)?d|secret(?:_?key)?|api_?key|_token)(?:=|: +)(?P<value>[\w+/=!@#%^&*~-]{8,}) *(?:$|\s#)'
      - '\b[a-z][a-z0-9+]+://[^\s/:@"'']*:(?P<value>[^\s/@"'']{8,})@[\w-]+\.[\w.-]+'
    unless:
      - '^\D+$'
      - '^[^A-Za-z]+$'
      - '(?i)example|x{5}|your|change|dummy|fake|test|sample|placeholder|redacted|12345|^1password|^[a-z]+123$'
      - '^[$%<]|[{(]'
      - '^[a-z]+\d*(?:_[a-z]+\d*)+$|^[A-Za-z]*(?i:password|secret|token|key)\d$|(?:String|Array)$'

  personal-data-in-logs:
    message: Keep personal data and credentials out of logs. Log an id instead.
    tags: [pii, compliance]
    control: GDPR Art. 32
    paths: *not-samples
    # A log call; its arguments so far, up to a place for code; then a personal field, whole.
    forbid: '(?i)\b(?:_?log|_?logger|logging|console|slog)\.(?:log|trace|debug|info|warn|warning|error|exception|critical|fatal|print)(?:f|ln|w)?(?:\(\n?| )(?:(?:[^"''`()\n]|[,{(]\n|"[^"\n]*"|''[^''\n]*''|`[^`]*`|\([^()]*\))*?(?:[,{+%=:]|\s*["''`][^"`\n]*\{))??\s*(?P<value>(?:[\w$?@]+\.)*(?:get|\w+_|user|customer)?(?:e_?mail(?:_?address)?|phone(?:_?number)?|ssn|passw(?:or)?d|card_?number|cvv|iban|date_?of_?birth|birth_?date))(?:\(\))?\s*[,)}+]'
    unless: '(?i)(?:^|[._])(?:has|is|send|should|use|needs?|requires?|masked|hashed|redacted|from|sender|support)_'

  tls-off:
    message: Keep TLS certificate checks on. To trust a private CA, name its certificate.
    tags: [tls, security, compliance]
    control: SOC 2 CC6.7
    paths: *not-samples
    forbid:
      - '(?:[(,]|^) *(?:verify|verify_ssl|ssl_verify|verify_certs) ?= ?False\b'
      - '\bssl\._create_unverified_context\b|(?:verify_mode|cert_reqs)["'']?\]? ?[=:] ?(?:ssl\.)?CERT_NONE|\.check_hostname ?= ?False'
      - '\brejectUnauthorized["'']? ?[:=] ?false|\bNODE_TLS_REJECT_UNAUTHORIZED\W{1,6}0'
      - '\bInsecureSkipVerify ?[:=] *true|\bdanger_accept_invalid_(?:certs|hostnames)\(true'
      - '(?:=|=>|:) ?OpenSSL::SSL::VERIFY_NONE|\bCURLOPT_SSL_VERIFY(?:PEER|HOST) ?(?:,|=>) ?(?:(?i:false)|0)'
      - '\b(?:NoopHostnameVerifier|InsecureTrustManagerFactory)(?:\.INSTANCE|\(\))|\.ALLOW_ALL_HOSTNAME_VERIFIER|\.DangerousAcceptAnyServerCertificateValidator'
      - '\bcurl(?: [^|;&]*)? (?:-[sSfL]*k[sSfL]*|--insecure)(?: |$)|\bwget .*--no-check-certificate|-SkipCertificateCheck\b'
      - '(?i)\b(?:http\.sslVerify[ =]false|strict-ssl[ =]false|GIT_SSL_NO_VERIFY[=:] ?["'']?(?:1|true)|insecure[-_]skip[-_](?:tls[-_])?verify ?[:=] ?true|validate_certs: (?:no|false))\b'

  unpinned-action:
    message: Pin third-party CI actions to a full commit hash, since a tag or a branch can be moved.
    tags: [ci, security, compliance]
    control: SOC 2 CC8.1
    paths: [".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".forgejo/workflows/*.y*ml", action.yml, action.yaml]
    forbid: '^[\s-]*\{?\s*uses: +["'']?(?P<value>(?:docker://[^\s"'']+|[\w:./-]+@[^\s"'',}]+))'
    unless: '@(?:[0-9a-f]{40}|sha256:[0-9a-f]{64})$|^(?:actions|github)/'

  skipped-test:
    message: Do not skip tests or run only some. Fix the test or the code.
    tags: [tests, compliance]
    control: SOC 2 CC8.1
    paths: &tests
      - test/
      - tests/
      - __tests__/
      - spec/
      - e2e/
      - test_*.py
      - "*[._-]test.*"
      - "*[._-]spec.*"
      - "*.cy.*"
      - "*Test.*"
      - "*Tests.*"
      - "*.rs"
    forbid:
      - '^\s*(?:@|pytestmark = )(?:(?:pytest\.)?mark\.skip|(?:unittest\.)?skip)\s*(?:\(|$|#)'
      - '^\s*(?:(?:it|test|describe|context|suite)(?:\.describe)?\.(?:skip|only)(?:\.each\b|\(\n?\s*["''`])|(?:[xf]it|[xf]describe|xtest|xcontext|xspecify|xscenario)[ (]\s*["''`])'
      - '^\s*(?:@(?:Disabled|Ignore)\b|#\[ignore\b|\[Ignore\b|\[(?:Fact|Theory)\(Skip\b)'
      - '^\tt\.Skip(?:Now|f)?\('

  deleted-test:
    message: Do not delete tests to make a change pass.
    tags: [tests, compliance]
    control: SOC 2 CC8.1
    paths: *tests
    forbid_removing:
      - '^\s*(?:(?:async )?def test\w*|func Test\w+|(?:public )?function test\w+)'
      - '^\s*[xf]?(?:it|test|specify|scenario)(?:\.\w+)?[ (]\s*(?:"[^"]*"|''[^'']*''|`[^`]*`|$)'
      - '^[ \t]*(?:@(?:Parameterized)?Test\b|#\[(?:\w+::)?test\b|\[(?:Fact|Theory|Test|TestMethod)\b).*\n[^({]*'
