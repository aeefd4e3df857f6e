# The built-in catalogue. Its examples are in the tests, so that no command pays for checking them.
catalogue:
  secret-token:
    message: &no-secrets Commit no keys, tokens or passwords. Read them from the environment, and rotate any that leaked.
    tags: [secrets, security, compliance]
    control: [SOC 2 CC6.1, PCI DSS 8.6.2]
    severity: critical
    forbid:
      - '(?:SubscriptionId=|X-Amz-Credential=|\b)(?:AKIA|ASIA)[A-Z0-9]{16}\b'
      - '(?i:aws_?secret_?(?:access_?)?key)\W{1,6}(?P<value>[A-Za-z0-9/+]{40})'
      - '\b(?:ghs_[\w-]{20,}(?:\.[\w-]+){2}|ghs_[\w-]{36,}|gh[pour]_[A-Za-z0-9]{36,}|github_pat_\w{60,}|gl(?:pat|rt|dt|ptt)-[\w-]{20,})'
      - '\b(?:xox[abeprs]|xapp-\d)-[0-9A-Z]{8,}-[A-Za-z0-9-]{10,}'
      - 'hooks\.slack\.com/services/T[A-Z0-9]{8,}/B[A-Z0-9]{8,}/(?P<value>[A-Za-z0-9]{24})'
      - '\b(?:[sr]k_live_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9]{32,}|sq0(?:atp|csp)-[\w-]{22,})'
      - '\bsk-(?:(?:ant|proj|svcacct|admin|or-v1)-[\w-]{40,}|[A-Za-z0-9]{48}\b)'
      - '\b(?:AIza[\w-]{35}|GOCSPX-[\w-]{28})'
      - '\b(?:npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,}|hf_[A-Za-z]{34}\b|dckr_pat_[\w-]{27})'
      - '\b(?:SG\.[\w-]{22}\.[\w-]{43}|shp(?:at|ss|ca)_[a-f0-9]{32}|do[po]_v1_[a-f0-9]{64}|hvs\.[\w-]{90,})'
      - '\b(?:Account|SharedAccess)Key=(?P<value>[A-Za-z0-9+/]{43,86}==?)'
      - '\b(?:gsk_|xai-|lin_api_|sbp_|rubygems_|sntryu_|AGE-SECRET-KEY-1)[A-Za-z0-9]{40,}'
      - '\b(?:dapi[a-f0-9]{32}|glsa_\w{41}|ATATT3[\w=-]{100,}|[a-f0-9]{32}-us\d\d?\b|\w{14}\.atlasv1\.[\w=-]{60,})'
      - '(?:^|[\s"''=:>])(?P<value>[\w.~-]{3}\dQ~[\w.~-]{31,34})(?:$|[\s"''<,;])'  # Microsoft Entra
      - '(?:\b|bot)\d{8,10}:(?P<value>AA[\w-]{33})'  # Telegram
      - 'discord(?:app)?\.com/api/webhooks/\d+/(?P<value>[\w-]{60,})'
      - '\bSK[0-9a-f]{32}\b'  # Twilio
      - '(?:(?i:twilio\w{0,12}(?:token|secret))\W{1,6}|\bAC[0-9a-f]{32}\W{1,6})(?P<value>[0-9a-f]{32})\b'
      - '(?:^|[^\w./-])(?P<value>key-[0-9a-z]{32}|[0-9a-f]{32}-[0-9a-f]{8}-[0-9a-f]{8})(?:$|[^\w./-])'  # Mailgun
      - '\b(?:NRAK-[A-Z0-9]{27}|NRAA-[0-9a-f]{27}|NRI[IQ]-[\w-]{32}|NRRA-[0-9a-f]{42}|[0-9a-zF]{36}NRAL)\b'  # New Relic
      - '(?i:new_?relic\w{0,12}key)\W{1,6}(?P<value>[0-9a-f]{40})\b'
    unless:
      - '(?i)example|x{8}|0{12}|your|redacted'
      - '^Eby8vdM02xN|^(?:SubscriptionId|X-Amz-Credential)='  # Azure's published emulator key; the id in a public link

  private-key:
    message: *no-secrets
    tags: [secrets, security, compliance]
    control: [SOC 2 CC6.1, PCI DSS 3.6.1]
    severity: critical
    paths: ["![Tt]est/", "![Tt]ests/", "!__tests__/", "!spec/", "!testdata/", "!*[._-]test.*"]
    forbid: '-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\\+[nr]|[\s"'',#+]|[A-Z][\w-]+: [^\n\\]*)*(?P<value>[A-Za-z0-9+/=]{40,}(?:(?:\\+[nr]|[\s"'',#+])+[A-Za-z0-9+/=]+)*)'

  hard-coded-password:
    message: *no-secrets
    tags: [secrets, security, compliance]
    control: [SOC 2 CC6.1, PCI DSS 8.6.2]
    severity: high
    paths: &not-samples
      - "**"
      - "![Tt]est/"
      - "![Tt]ests/"
      - "!*.*Tests/"
      - "!__tests__/"
      - "!__mocks__/"
      - "!spec/"
      - "!/features/support/"
      - "!e2e/"
      - "!cypress/"
      - "!.ci/"
      - "!*[._-]ci.*"
      - "!ci.y*ml"
      - "!seed*/"
      - "!testdata/"
      - "!*[Ff]ixtures*/"
      - "!test_*"
      - "!*[._-]test.*"
      - "!*[._-]spec.*"
      - "!conftest.py"
      - "!*docs/"
      - "!testing/"
      - "!phpunit.xml*"
      - "!*.lock"
      - "!*-lock.*"
      - "!examples/"
      - "!sample*/"
      - "!.env.test*"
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
      - "!.yarn/"
      - "!*.min.js"
    # What matches is masked in diffs, so a value holds no bracket unless it is surely no code.
    forbid:
      - '^[A-Z_]*(?:PASSWORD|SECRET_KEY) = ["''](?P<value>[^\s"''`]*[({][^\s"''`]*)["'']$'
      - '^(?:export )?[A-Z_]*SECRET_KEY=(?P<value>(?:django-insecure-)?[a-z0-9!@#$%^&*()_=+-]{50})$'  # as Django makes it
      # Quoted: assigned, the fallback for a variable, or passed to a setter.
      - '(?i:passw(?:or)?d|(?:\b|_)(?:pass|pwd)|secret(?:_?key(?:_base)?)?|(?:api|access|auth|signing|encryption)[_-]?(?:key|token))["'']?\]?\)?(?: string| As String|\[\d*\]| \{ get;[\w ;]*\})? *(?::=|=>|<-|\??=|:|\??: ?(?:&(?:''static )?|\[\]const )?\w+\?? =|\|\|=?|\?\?|\?:|value=) *(?:\[\]byte\(|String::from\(|new String\()?(?:[@LNbru]|u8|r#+)?(?:["'']{3}|["''])(?P<value>[^\s"''`({]{8,})["'']'
      # In backticks or a sigil. These may hold code, so the value is plainer.
      - '(?i:passw(?:or)?d|secret(?:_?key)?|(?:api|access|auth)_?(?:key|token))(?: string|: string)?(?: :?=|:) +(?:`|%[qQ]?[({\[]|~[sS][({"]|q[({]|R"\(|\[\[)(?P<value>[\w+=!@#%^*~-]{8,})[`)}\]"]'
      # Declared with no sign: C, C++, Elixir, Clojure, Gradle and SQL.
      - '(?:(?:#define +\w*|^\s*@\w*|\(def [\w-]*|[{ ]:[\w-]*|^\s*\w*)(?i:passw(?:or)?d|secret|api[_-]?key) +|string \w*(?i:password|secret|api_?key)[({]|\b(?:WITH PASSWORD|IDENTIFIED BY) )["''](?P<value>[^\s"''`({]{8,})["'']'
      - '(?:\(["''][A-Z_]*(?:PASSWORD|SECRET|SECRET_KEY|API_KEY|TOKEN)["''], *(?:default=)?|\.set(?:Password|ApiKey|\w*Secret)\()["''](?P<value>[^\s"''`({]{8,})["'']'
      # Unquoted: a line of settings, a connection string, XML or a URL.
      - '^[ -]*(?:!?export |ENV |%env )?[\w.-]*(?i:passw(?:or)?d|_pass|secret(?:[_-]?key(?:_base)?)?|api[_-]?key|_token)(?:=|: +)(?P<value>[\w+/=!@#%^&*~-]{8,}) *(?:$|\s#)'
      - '(?i)(?:[;&?]|\b(?:host|user|dbname|port)=[\w.-]+ )(?:password|passwd|pwd)=(?P<value>[^\s;&"''`({]{8,})(?:$|[\s;&"''])'
      - '(?i)<(?:password|\w*secret|apikey)>(?P<value>[^\s<`({]{8,})</'
      - '\b[a-z][a-z0-9+]+://[^\s/:@"'']*:(?P<value>[^\s/@"''`({]{8,})@[\w-]+\.[\w.-]+'
      # Where ordinary code looks the same, only a long value counts.
      - '(?i:token)["'']?\]? *(?::=|=>|=|:) *["''](?P<value>[A-Za-z0-9]{24,}|eyJ[\w-]+\.eyJ[\w-]+\.[\w-]{20,})["'']'
      - '(?:\b(?:Bearer|Authorization: (?:Basic|[Tt]oken)) |:_authToken=|(?:TOKEN|KEY)=eyJ)(?P<value>[\w.+/=-]{24,})'
      - '^[\w.-]*(?i:password|secret(?:_key)?|api_key|token) = (?P<value>[A-Za-z0-9+/=]{16,})$'
      - '://[^\s/:@"'']*:(?P<value>[A-Za-z0-9]{11,})@'
    unless:
      - '^\D+$|^[^A-Za-z]+$'
      - '(?i)example|x{5}|\*{3}|your|change|dummy|fake|test|sample|placeholder|redacted|12345|abc-?def|do.not.use|not.a.real|(?:1a){4}|^hunter2|^1password|^[a-z]+123$'
      - '(?i)^[a-z_]*(?:passw(?:or)?d|secret)\w*$|^pi_\w+_secret_'  # a name, or what Stripe hands to browsers
      - '^\$\w+$|^%.*%$|^<.*>$|\$\(|\{.*\}|%\(\w+\)|(?:^|\|)m(?:in|ax):'  # filled in later, or a validation rule
      - '^\$(?:\d[a-z]?|argon2\w+)\$|^ENC\[|^6LeIxAcT'  # hashed, encrypted, or reCAPTCHA's published key
      - '^[a-z]+\d*(?:_[a-z]+\d*)+$|^[A-Z]+\d*(?:_[A-Z]+\d*)+$|^[A-Za-z]*(?i:token|key)\d$|(?:String|Array)$'

  personal-data-in-logs:
    message: Keep personal data and credentials out of logs. Log an id instead.
    tags: [pii, compliance]
    control: [GDPR Art. 32, PCI DSS 3.5.1]
    severity: medium
    paths: *not-samples
    # A log call; its arguments so far, up to a place for code; then a personal field, whole.
    forbid: '(?i)(?:\b(?:_?log|_?logger|logging|console|slog|logrus|getLogger\([^()]*\))(?:\.|::|->)(?:(?:log)?(?:trace|debug|info|information|warn|warning|error|critical)(?:\(\)\.\w+)?|log|exception|fatal|print|withfield|[diwe])(?:f|ln|w)?(?:\(\n?| )|\b(?:error_log|trace!|debug!|info!|warn!|error!)\(\n?)(?:(?:[^"''`()\n]|[,{(]\n|"[^"\n]*"|''[^''\n]*''|`[^`]*`|\([^()]*\)|(?:zap|slog)\.\w+\()*?(?:[,{+%=]|\w:|: |=>| \.|\s*["''`][^"`\n]*(?:\{| \$)))??\s*(?P<value>(?:[\w$?@]+(?:\.|->|\[["'':]))*\$?(?:get|\w+_|user|customer)?(?:e_?mail(?:_?address)?|phone(?:_?number)?|ssn|passw(?:or)?d|(?:access|refresh|session|auth|bearer)_?token|session(?:_?(?:key|cookie|secret)|\.token)|card_?number|cvv|iban|date_?of_?birth|birth_?date))(?:\(\)|["'']?\]|!r|")?\s*(?:[,)}+\]]|\. )'
    unless: '(?i)(?:^|[._$>])(?:has|is|send|should|use|needs?|requires?|masked|hashed|redacted|from|sender|support)_'

  card-number:
    message: Keep card numbers out of the repository. In tests, use your processor's test cards.
    tags: [pii, compliance]
    control: [SOC 2 C1.1, PCI DSS 3.5.1]
    severity: high
    paths: ["!*.lock", "!*-lock.*", "!*.svg", "!*.min.js", "!*.map", "!vendor/", "!node_modules/"]
    identifiers: card
    # Published test cards, most of which repeat a digit.
    unless:
      - '0{5}|1{5}|2{5}|3{5}|4{5}|5{5}|6{5}|7{5}|8{5}|9{5}'
      - '^(?:378282246310005|371449635398431|378734493671000|6011000990139424|6011000400000000|3566002020360505|5200828282828210|2223003122003222|4000056655665556)$'

  tls-off:
    message: Keep TLS certificate checks on. To trust a private CA, name its certificate.
    tags: [tls, security, compliance]
    control: [SOC 2 CC6.7, PCI DSS 4.2.1]
    severity: high
    paths: *not-samples
    forbid:
      - '.*(?:(?:[(,.]|^) *(?:verify|verify_ssl|ssl_verify|verify_certs) ?= ?False\b|TCPConnector\(.*\bssl=False)'
      - '.*(?:\bssl\._create_unverified_context\b|(?:verify_mode|cert_reqs)["'']?\]? ?[=:] ?(?:ssl\.)?CERT_NONE|\.check_hostname ?= ?False)'
      - '.*\b(?:(?:rejectUnauthorized|strictSSL)["'']? ?[:=] ?false|(?:NODE_TLS_REJECT_UNAUTHORIZED|PYTHONHTTPSVERIFY)\W{1,6}0)'
      - '.*\b(?:InsecureSkipVerify ?[:=] *true|danger_accept_invalid_(?:certs|hostnames)\(true|verify: :verify_none|SSL_(?:CTX_)?set_verify\(\w+, SSL_VERIFY_NONE)'
      - '.*(?:(?:=|=>|:) ?OpenSSL::SSL::VERIFY_NONE|\bssl: \{ ?verify: false|\bCURLOPT_SSL_VERIFY(?:PEER|HOST) *(?:,|=>) ?(?:(?i:false)|0))'
      - '.*(?:["'']verify(?:_peer|_peer_name)?["''] *=> false|(?:::|->)withoutVerifying\(\))'
      - '.*(?:\b(?:NoopHostnameVerifier|InsecureTrustManagerFactory|TrustAllStrategy)(?:\.INSTANCE|\(\))|\.ALLOW_ALL_HOSTNAME_VERIFIER|\.DangerousAcceptAnyServerCertificateValidator)'
      - '.*(?:[hH]ostnameVerifier|Certificate(?:Custom)?ValidationCallback\b).*(?:[-=]> ?true\b|\{ ?return true;)'
      - '.*\bcheckServerTrusted\([^()]*\)[\w\s]*\{[ \n\t]*\}'
      - '.*(?:\bcurl(?: [^|;&]*)? (?:-[sSfL]*k[sSfL]*|--insecure)(?: |$)|\bwget .*--no-check-certificate|-SkipCertificateCheck\b|--insecure-skip-tls-verify(?: |$))'
      - '(?i).*\b(?:http\.sslVerify[ =]false|strict-ssl[ =]false|GIT_SSL_NO_VERIFY[=:] ?["'']?(?:1|true)|insecure[-_]skip[-_](?:tls[-_])?verify ?[:=] ?true|validate_certs: (?:no|false))\b'
    unless: '\A\s*(?://|# |\* )[^\r]*\z'  # each pattern takes in the start of its line, so that this can tell a comment
    # Just inside a branch on an operator's own TLS option.
    tolerate: '(?i)^[ \t}]*(?:(?:else )?if|unless)\b[^#/\n]*(?:(?:verify|validate)\w{0,12}(?:ssl|tls|cert)|(?:ssl|tls|cert)\w{0,12}(?:verif|validat)|insecure|skip_?verify|self_?signed)[^\n]*(?:\n[^}\n]*){1,6}'

  unpinned-action:
    message: Pin third-party CI actions to a full commit hash, since a tag or a branch can be moved.
    tags: [ci, security, compliance]
    control: [SOC 2 CC8.1, PCI DSS 6.5.1]
    severity: low
    paths: [".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".forgejo/workflows/*.y*ml", action.yml, action.yaml]
    forbid: '^[\s-]*\{?\s*uses: +["'']?(?P<value>(?:docker://[^\s"'']+|[\w:./-]+@[^\s"'',}]+))'
    unless: '@(?:[0-9a-f]{40}|sha256:[0-9a-f]{64})$|^(?:actions|github)/'

  skipped-test:
    message: Do not skip tests or run only some. Fix the test or the code.
    tags: [tests, compliance]
    control: [SOC 2 CC8.1, PCI DSS 6.5.1]
    severity: low
    paths: &tests
      - "[Tt]est/"
      - "[Tt]ests/"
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
      - '(?:^\t|\*testing\.T\) \{\n(?:\t*//.*\n)*\t+)(?P<value>t\.Skip(?:Now|f)?\()'
    # A subclass that opts out of an inherited test.
    tolerate: '^[ \t]+@.*skip\(.*\n[ \t]+def test\w+\(self\):\n[ \t]+(?:pass|super\(\)\.test\w+\(\))$'

  deleted-test:
    message: Do not delete tests to make a change pass.
    tags: [tests, compliance]
    control: [SOC 2 CC8.1, PCI DSS 6.5.1]
    severity: medium
    paths: *tests
    forbid_removing:
      - '^\s*(?:(?:async )?def test\w*|func Test\w+|(?:public )?function test\w+)'
      - '^\s*[xf]?(?:it|test|specify|scenario)(?:\.\w+)?[ (]\s*(?:"[^"]*"|''[^'']*''|`[^`]*`|$)'
      - '^[ \t]*(?:@(?:Parameterized)?Test\b|#\[(?:\w+::)?test\b|\[(?:Fact|Theory|Test|TestMethod)\b).*\n[^({]*'
