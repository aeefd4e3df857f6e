# The built-in domains. Plurals and verb endings are matched, as is any identifier style.
# docs/reference/policy-files.md says what each key does.
domains:
  pii:
    description: >-
      Personal data: what is collected, stored, logged, shown, exported or sent elsewhere about a person, how long it
      is kept, and their consent.
    terms: [
      pii, gdpr, ccpa, hipaa, personal data, personal info, personal information, personal details,
      anonymize, anonymise, anonymization, pseudonymize, redact, data subject, data retention, consent,
      ssn, social security, national id, national insurance, passport number, passport no, tax id,
      drivers license, driver license, driving licence, aadhaar,
      dob, date of birth, birth date, birthday, birthplace, gender, ethnicity, nationality, marital status,
      salary, medical record, patient, biometric,
      first name, last name, middle name, given name, family name, maiden name, surname, legal name,
      customer name, customer data, customer info, contact info, contact details,
      email address, user email, customer email, guest email, new email, old email, contact email, email field,
      phone, phone number, telephone, mobile number,
      street, address line, address book, address form, home address, postal address, mailing address,
      shipping address, ship address, billing address, bill address, delivery address, customer address,
      user address, address city, address latitude, address zip, postal code, post code, zip code,
      default address, registration data, email log, delete user, delete account, delete customer, close account, export customer,
      customer export, visitor id, last visited page,
      ip address, client ip, user ip, remote ip, real ip, request ip, client address, remote addr, forwarded for, geolocation,
      retention period, retention policy, retention days, erasure, right to be forgotten, opted in, opt out, do not track,
      unsubscribe token, unsubscribe link, unsubscribe url, email subscription, newsletter subscription, marketing email,
      accepts marketing, mailing list, cookie banner,
      public profile, profile public, private profile, profile private, profile visibility, hide email, show email,
      mask email, public email, primary email, change email, update email, email change, member email, sender ip,
      export user, export account, account export, export member, export contact,
      account deletion, user deletion, customer deletion, remove account, destroy user, purge user, prune user, erase user,
      delete member, merge user, merge customer, incognito, real name, user full name, passport id, vat number, tax number,
      ip addr, ip hash, hash ip, remote address, last ip, geoip, device fingerprint, send default pii,
      identity document, document number, kyc, fiscal code, cpf, emergency contact, person data, user info,
      member details, customer details, staff email, recipient email, subscriber email, owner email,
      client email, donor email, buyer email, gravatar, hashed ip, log ip, active ip, deletion request, data export,
      privacy setting, privacy level, privacy filter, enforce privacy, cookie consent, accept cookie, sensitive data, sensitive field, sensitive param,
      tax no, include email, email public, customers name, marketing list, user marketing, delete address,
      member export, user export, server params, session replay, raw email,
      個人情報, 氏名, 住所, 電話番号, 生年月日, メールアドレス, マイナンバー, 身份证, 手机号,
    ]
    hints: [address, customer, full name, user profile, contact, city, latitude, longitude,
            retention, newsletter, subscriber, anonymous, privacy]
    identifiers: [card, national-id]
    packages: [hotjar, fullstory, logrocket, mixpanel, clarity ms]
    patterns:
      - '(?i)(?P<a_check_of_an_email>\b(if|unless) ?\(?!?\$?email\b|\{ email \})'
      - '(?P<a_social_security_number>\b\d{3}-\d\d-\d{4}\b)'
      - '(?i)(?P<an_email_field>\.(get)?email([^\w-]|$)|\b(string|column|text)[ (]+["'':]?email\b|([(\[]|, )[''":]email[''"]?,? ?([\])]|$)|^\s*["`]?email["`]?\??( ?[:=] |,$| +(string|varchar|text))|where\W{1,4}email\b)'
      - '(?i)(?P<an_ip_address>[(,] ?\$?ip ?[,)].*user.?agent|(\.|->)ip\b|[''":]ip[''"]? ?[,:=\])])'
      - '(?i)(?P<an_address_field>order(\.|->)(get)?address\b)'
      - '(?i)(?P<logging_a_person>\b_?(log|logger|logging|print|console|track|analytics)\b.*[{(,+] ?\$?(email|user_?name\b))'
  auth:
    description: >-
      Who may do or see what: signing in, sessions, roles, permissions, limits to an owner or tenant, credentials,
      checks of signatures, and access rules in infrastructure.
    paths: [.env, .env.local, ".env.prod*", .htaccess, .htpasswd, .netrc, "*.pem", "*.key", "id_rsa*",
            "id_ed25519*", authorized_keys, sudoers, "secrets.y*ml", secrets.json, "*.rego", ability.rb, "*_ability.rb",
            firestore.rules, storage.rules, database.rules.json, pg_hba.conf, hosts.allow, hosts.deny]
    terms: [
      auth, authn, authz, authenticate, authentication, authenticator, authorize, authorise, authorization,
      authorisation, oauth, oidc, openid, saml, sso, ldap, kerberos, jwt, jwk, bearer,
      login, logon, logout, logged in, signin, signout, signup, signed in, impersonate, impersonation,
      password, passwd, passphrase, passcode, passkey, credential, mfa, 2fa, twofa, otp, totp, two factor, captcha,
      permission, has perm, perms, privilege, rbac, acl, access control, access denied, access level, access policy,
      status forbidden, abort 401, abort 403, status 401, status 403, status code 401, status code 403, http 403,
      is admin, is staff, is superuser, superuser, is owner, is anonymous, admin only, admin required,
      require admin, ensure admin, check admin, staff member required, require user, require owner,
      has role, in role, user role, role user, require role, check role, roles allowed, role required,
      has access, check access, can access, verify access, is granted, allow anonymous, permit all, allow any,
      use guards, can activate, accessible by, policy scope, current ability, secured,
      http security, ant matchers, request matchers, security context, security service, security filter, security config, content security policy,
      get current user, set current user, require current user, current active user,
      application policy, voter, access public, access private, owner only,
      access mode, access rule, access right, access check, access restricted, restrict access, grant access,
      deny access, read access, write access, has admin, admin rights, super admin, site admin, ownership,
      roles, admin role, default role, member role, role id, role name, assign role, add role, remove role,
      user can, can view, can edit, user identity, claims principal,
      disable account, disable user, deactivate user, suspend user, ban user, activate user, activate account,
      lock account, account locked, lockout, verify email, email verified, email verification, remember me,
      from token, token valid, valid token, invalid token, signed token, token expired, generate token, create token, revoke,
      confirmation token, guest token, order token, user token,
      session expire, session expiry, session lifetime,
      access token, refresh token, id token, api token, reset token, session token, verification token,
      share token, invite token, verify token, validate token, check token, token expiry, token ttl, verify signature,
      api key, access key, secret, private key, signing key, encrypt, decrypt, encryption, hmac, pbkdf,
      csrf, xsrf, forgery, authenticity token, form token, cors, allow origin, allowed origin, allowed host, same site, http only,
      cookie secure, secure cookie, session cookie, user session, session secret,
      session store, session option, session config, session timeout, session ttl, session duration, session length,
      session max age, session key, session middleware, session driver, session handler, session manager, session management,
      session identifier, idle timeout,
      regenerate session, session regenerate, reset session, destroy session, session destroy, invalidate session,
      session invalidate, delete session, revoke session,
      cookie store, cookie option, cookie domain, cookie lifetime, cookie max age, cookie expire, cookie name,
      set cookie, signed cookie, cookies signed, cookie jar,
      token lifetime, token expire, token expiration, token hash, token scope, token store, personal token, magic link,
      recovery code, backup code, verification code, confirmation code, activation code, activation key, one time code,
      failed attempt, brute force, rate limit, rate limiter, rack attack, unauthorized, unauthorised,
      invitation, invite code, invite user, invite member, accept invite, pending invite,
      allow registration, registration enabled, disable registration, register user, user registration, confirm email,
      email confirmation, email confirmed, confirm account, verify account, block user, blocked user, is banned,
      banned user, is suspended, unban, deactivate account, suspend account, switch user, masquerade,
      owned by, transfer owner, change owner, check owner, is member, is moderator,
      is collaborator, add collaborator, remove collaborator, remove member, team role, group role,
      share link, shared link, shared with, public link, public share, signed url, presigned, is private, make public,
      visible to, viewable by, editable by, can manage, can delete, can read, can write, allowed to, user restrict, access result,
      access code, secure random, crypto rand, token length,
      allowed ip, ip whitelist, ip allowlist, trusted proxy, trust proxy, trusted origin, trusted host,
      safe url, safe redirect, open redirect, allow redirect, frame options, frame ancestors, hsts, strict transport, force ssl,
      insecure skip verify, verify ssl, ssl verify, constant time, secure compare, compare digest, hash equals,
      protected procedure, public procedure, admin procedure,
      public route, public url pattern, protected route, private route, allowed role, required scope, check scope, enforce scope, has scope, row level security,
      has grant, has right, user rights, check rights, granted authority, user level, user type,
      user status, account status, approve user, valid user, check user, verify user, validate user,
      allow user, allowed user, user allowed, require team, require member, require org, token required,
      is administrator, is manager, is editor, is logged, logged user, allow guest, guest checkout,
      admin check, admin access, user access, guest access, tab access, allow access, no access, access list,
      access group, access type, skip before action, manage options, nonce, admin referer, ajax referer,
      grant select, grant all, grant execute, security definer, firewall, allowlist, blacklist, csp, insecure,
      ignore tls, verify peer, use secure, sess driver, sess save path, sess regenerate,
      session engine, persist session, registration open, open registration, default access, pw reset,
      signing salt, http signature, signature valid, valid signature, sslmode, private field, unscoped,
      assert can, role template, can register, token storage, clear token, verification email, allow private,
      private view, is mod, macaroon, require entitlement, has entitlement, check entitlement,
      session remember, private instance, private site, private mode, referrer policy,
      iam, assume role, bucket policy, key policy, role binding, role assignment, role definition, security group,
      security rule, network policy, source range, public access,
      認証, 認可, 権限, パスワード, ログイン, 密码, 权限, 登录,
    ]
    hints: [session, token, role, cookie, security, identity, policy, grant, deny, access, claim,
            principal, invite, owner, visibility, membership, current user, throttle, forbidden, permit, "401", "403",
            entitlement, ability]
    packages: [bcrypt, scrypt, argon2, passlib, pyjwt, jsonwebtoken, jjwt, authlib, oauthlib, allauth, auth0,
               okta, keycloak, cognito, omniauth, devise, doorkeeper, cancancan, cancan, pundit, casbin,
               passport, next auth, spring security, starter security, webauthn, sanctum, identity server, clerk, shiro, warden,
               authlogic, ueberauth, simplejwt]
    patterns:
      - '(?P<a_credential>-----BEGIN [A-Z ]*PRIVATE KEY|\b(AKIA[A-Z0-9]{16}|gh[pousr]_\w{30}|xox[abp]-\w{8}))'
      - '(?i)(?P<a_user_in_the_session>\bsession(\[|\.|->|\.get\()[''":]?(user|uid|admin|role))'
      - '(?i)(?P<an_access_check>\b(can|cannot|admin)\?|\bcan(not)? :\w|@can(not|any)?\(|\broles?[\])''"]* ?(===?|!==?|not in|in) |(user|owner|tenant)(_?id|\.id)?(\(\))? ?(===?|!==?) ?[\w.$>-]*(user|owner|tenant|id\b)|\b(if|unless)\b.*\b(user|actor)\.(admin|can))'
      - '(?i)(?P<a_rule_about_the_user>\bcan_\w+\?|\bcan(not|_\w+|(?-i:[A-Z])\w*)?\(\$?(user|actor|current)|\bcan\.(create|update|delete|read|manage)|->can(not)?\(|\b(if|unless)\b.*(request\.user|\.admin\b))'
      - '(?i)(?P<a_query_limited_to_a_user>\b(filter|where|find\w*)\b.*\b(request\.user|current.?user|owner|tenant))'
      - '(?i)(?P<a_condition_on_who_is_asking>\b(if|unless)\b.*(moderator|banned|suspended|\b(user|account|member)(\.|->)(is.?)?(active|enabled|disabled|locked|verified))|(\bif\W*(!|not )|\bunless ).*(owner|current.?user))'
      - '(?i)(?P<a_check_of_who_owns_it>(owner|get.?user\(\)|current.?(user|customer|member|account)|\buser(\.|->)id\b)[\w.()>-]* ?[!=]==? ?[\w$@]|[!=]==? ?[\w.$@>-]*(owner|get.?user\(\)|current.?(user|customer|member|account)|\buser(\.|->)id\b))'
      - '(?i)(?P<a_record_of_the_caller>get_object_or_404\(.*request\.user|(owner|user|author|_by)=(self\.)?request\.user\b|(user|customer|account|member|owner)_id[''"]?\]? ?(=>|[=:,]) ?[\w$>@.(:-]*(current|session|auth))'
      - '(?i)(?P<a_filter_on_requests>\b(before_(action|filter)|middleware)\b.*(admin|user|owner|member|access|guest|verif))'
      - '(?i)(?P<a_check_of_the_caller>\b(check|ensure|assert|verify)_?\w*(private|owner|access|admin|member|token)\w*[(!?]|\bpolicy\(.*\)\.\w+\?)'
      - '(?P<a_guard_or_its_bypass><Can\b|\.sudo\(\))'
      - '(?i)(?P<a_token_among_the_fields>\b(exclude|fields|hidden|except|only)\b.*[''":]token\b)'
      - '(?i)(?P<a_new_session>\bsession.?id ?:?= .*(rand|uuid|time|hash))'
      - '(?i)(?P<an_oauth_scope>(\b|_)scopes?[''"]? ?[:=]>? ?\[?[''"](read|write|profile|email|user|openid|repo|admin|\w+:\w))'
      - '(?i)(?P<the_life_of_a_session>(session|\bsess_|cookie|token).{0,40}(expir|max.?age|lifetime|ttl\b|time.?out))'
      - '(?i)(?P<logging_a_session>\b(log|logger|logging|print|console|track|analytics)\b.*(session.?id|cookie|token[,)]))'
      - '(?i)(?P<a_refusal>\b(raise|throw|return|abort|head|render|status(.?code ?=)?)[ (.].*forbid|\b(abort|status|throw|raise|(http_)?response|writeheader|error|halt|send)\w*.*[ (=]40[13]\b)'
      - '(?P<a_required_right>\b([Rr]eq|[Rr]equires?|[Mm]ust)_?(\w*(Admin|Owner|Writer|Member|Staff|Token|Role)|admin|role|token)\w*\b|(edit|delet|view|access)[ai]ble\w*\??\(\$?user|(\.|->|def |function )access ?\()'
      - '(?i)(?P<a_list_of_roles>[''":](admin|owner)[''"]?, ?[''":](admin|editor|manager|moderator|member|staff|super\w*|viewer)[''",\]])'
      - '(?i)(?P<an_unchecked_certificate>\bverify[''"]? ?(=>?|:) ?false)'
      - '(?i)(?P<a_change_of_role>(^\s*|\.|->)role ?(:|=>?) *[\w.:]*(role|admin)|\bset_?role)'
      - '(?i)(?P<a_check_of_a_token>\b(if|unless)\b.*token\b|\b(where|eq|find\w*|filter)\(.{0,12}token)'
      - '(?i)(?P<a_check_of_who_may_see_it>\b(if|unless)\b.*(\bis_?(public|private)|\.(public|private)\b|\bactor\b|\brole|\baccess\b)|(ible\?|(?-i:[a-z]{2})able\??)\((request\.)?\$?(current_)?user|(by|and)_?user\()'
      - '(?i)(?P<a_setting_of_access>[''":]access[''"]? ?(=>|[:,])|\bsecure[''"]? ?[:=]|\bpermitted\b|_?token[''"]? ?[:=].*\benv\b|session.*cookie|cookie.*session|(req|request|headers?)\W{1,2}cookie)'
    contents:
      - '(?P<an_IAM_policy>\bEffect["'']? *[:=] *["'']?(Allow|Deny)\b)'
      - '(?P<Kubernetes_access_rules>apiVersion["'']?: .*rbac\.authorization\.k8s\.io|kind["'']?: *["'']?((Cluster)?Role(Binding)?|(Network|Authorization)Policy)\b)'
      - '(?i)(?P<row_security>\b(create|alter|drop) policy (if exists )?("[^"]+"|\w+)( on\b|\s*$)|\brow level security\b)'
      - '(?P<Firebase_rules>^\s*service (cloud\.firestore|firebase\.storage)\b)'
      - '(?P<an_allow_list>(^|[{;])\s*(allow|deny) +(all|[\da-f]*[.:][\da-f.:/]+) *;|^\s*(Require (all|ip|not|host|local|valid-user|user|group)\b|(Allow|Deny) from |http-request (allow|deny)\b)|<ipSecurity\b|\bremote_ip +\d)'
  payments:
    description: >-
      Money: prices, totals, tax, discounts, invoices and refunds, whether and how often someone is charged or paid,
      and card or bank details.
    terms: [
      payment, pay, payout, payable, payee, payer, payroll, paid, unpaid, billing, billable, invoice, invoicing,
      charge, chargeback, surcharge, upcharge, overcharge, refund, reimburse, reimbursement, debit, dunning,
      prorate, proration, fee, payment gateway, merchant account, merchant id, wallet, withdraw, withdrawal,
      card number, card holder, card token, card expiry, credit card, cc number, cvv, cvc, pci,
      iban, sepa, bank account, account number, routing number, sort code, bank transfer, wire transfer,
      account balance, transfer funds, store credit, gift card, credit note, credit limit,
      tax, taxable, taxation, vat, gst, discount, undiscounted, coupon, voucher, promo code, pricing,
      unit price, total price, line price, price list, calculate price, shipping cost, shipping price,
      shipping rate, subtotal, grand total, order total, cart total, line total, total amount, calculate total,
      currency rate, amount due, amount cents, price cents, exchange rate,
      base price, sale price, net price, gross price, tier price, price calculator, price calculation, round price,
      item total, items total, total cost, total due, total net, total gross, update totals, shipping total,
      net amount, gross amount, order amount, shipping amount, capture amount, delivery cost, postage,
      promotional price, apply promotion, price rule, cart rule, convert currency, shipping calculator,
      currency conversion, currency converter, credit memo, loyalty point, reward point, installment, calculate shipping,
      subscription plan, subscription price, subscription status, subscription period, subscription item,
      cancel subscription, renew subscription, subscription renewal, active subscription, auto renew, recurring order,
      trial period, trial end, trial days, free trial, grace period, past due, change plan, upgrade plan,
      downgrade plan, plan limit, plan price, price plan, metered, proforma, donation, pledge, payin,
      new price, final price, original price, regular price, special price, custom price, selling price,
      purchase price, retail price, cost price, item price, order price,
      set price, update price, price override, price validator, validate price, shipping charge,
      min amount, max amount, minimum amount, maximum amount, free shipping threshold, minimum order value, minimum order amount,
      price provider, price service, price finder, variant price, price resolver, price engine, parse price, parse amount, amount validator, validate amount,
      transaction amount, amount in cents, in cents, minor unit, zero decimal, currency precision,
      base currency, default currency, order currency, fx rate, conversion rate, cash rounding, round half, cash on delivery,
      calculate amount, compute amount, compute price, compute total, recalculate order, recalculate cart,
      promotion code, promotion handler, adjustment total, cashback, rebate,
      outstanding balance, balance due, top up, prepaid, commission, opening balance, get balance,
      transfer balance, held balance, balance transaction, credit grant, escrow, earnings, round currency, tax rate,
      available currencies, recalculate total, 3ds, three d secure, mandate id,
      beneficiary, journal entry, gl account, accrual, interest rate, insufficient balance,
      insufficient funds, available balance, running balance, used balance, update balance, user balance,
      client balance, customer balance, credit balance, deposit amount, tip amount, quote amount,
      contribution amount, amount off, percent off, amount total, final total, money convert, convert price,
      convert amount, fixed price, lowest price, store price, cart price, variable price, delivery price,
      price adjust, price option, price group, price increase, table rate, flat rate, hourly rate, shipping quote,
      checkout session, transaction status,
      決済, 支払, 請求, 返金, 課金, 消費税, カード番号, 支付, 退款, 价格, 金额, 优惠券,
    ]
    hints: [price, amount, total, money, currency, cost, cents, balance, credit, checkout, promotion,
            adjustment, gateway, capture, ledger, funds, settlement, deposit, renewal, bill, subscription, trial, overdue,
            free shipping, calculator, rounding]
    identifiers: [card, iban]
    packages: [stripe, paypal, paypal express, braintree, adyen, klarna, mollie, razorpay, worldpay, authorize net, squareup,
               gocardless, chargebee, recurly, payjp, paypay, komoju, alipay, mercadopago, paystack, plaid,
               activemerchant, omnipay, payum, cybersource, payflow, paddle, avalara, avatax, taxjar]
    patterns:
      - '(?i)(?P<card_or_bank_details>(card|account|routing|cc).?num|\bcv[vc]|\biban\b)'
      - '(?i)(?P<a_call_that_moves_money>\b(refund|charge|pay)(!|\())'
      - '(?P<a_gateways_price>\bprice_\d[A-Za-z0-9]{3})'
      - '(?P<a_payment_key>\b[sr]k_live_)'
      - '(?i)(?P<arithmetic_on_money>(price|amount|cents|balance|(base|sub).?total|cost|\btax)[\])''"(]*( [*/]| - |\*| [-+*]=) ?[ \w(]| \* [\w.$>-]*(price|amount)\b)'
      - '(?i)(?P<a_limit_on_money>(price|amount|cents|balance)[\])''"(]* (<=?|>=?|[=!]==?) ?-?\d|(price|amount)\b.*(greater.?than|less.?than|numericality|min.?value|positive|\bmin[:(]))'
      - '(?i)(?P<a_condition_on_money>\b(if|unless)\b.*(price\b.* [<>]=? |amount|currency|credit|funds|balance|payment))'
      - '(?i)(?P<a_calculation_of_money>(amount|price|total)s?(\.|->)calculate|\bset balance ?=|\brecalculate\w*(amount|price|total))'
      - '(?i)(?P<setting_a_price>price[''"\]]*(\[\$?\w+\])? :?= |(^|[ (])\w*price=[\w$])'
      - '(?i)(?P<setting_an_amount>(amount|\bcurrency(_?(id|code))?)[''"\]]* ?(=>?|:) |\b(set|update)_?\w*(amount|currency)\(|crement!?\(\W(credit|balance))'
      - '(?i)(?P<a_sum_of_money>\bsum\w*\b.*(price|amount|cents)|(price|amount|cents)[\])''"(]* \+ [\w.$>-]*(price|amount|cost|cents))'
      - '(?i)(?P<rounding_of_money>\b(round|floor|ceil|bc(mul|add|div|sub)|float|parsefloat|atof|decimal)\b.*(price|amount)|(price|amount).*(decimal|precision))'
  controls:
    description: >-
      What supervises changes to the code: CI, code owners, git hooks, coding agents' rules and settings, and loopd's
      own loops and policies.
    paths: [
      # CI
      "**/.github/workflows/", .github/actions/, .github/scripts/, .gitea/workflows/, .forgejo/workflows/, .gitlab/, "*.gitlab-ci.y*ml",
      .circleci/, .buildkite/, .ci/, .teamcity/, .tekton/, ".woodpecker*", .semaphore/, .travis.yml, .drone.yml,
      .cirrus.yml, "Jenkinsfile*", "*.jenkinsfile", "azure-pipelines*", .azure-pipelines/,
      bitbucket-pipelines.yml, "*appveyor.yml", "cloudbuild*.y*ml", "buildspec*.y*ml", action.yml, action.yaml,
      # Who reviews, and what merges by itself
      CODEOWNERS, /OWNERS, OWNERS_ALIASES, "**/.github/*.y*ml", .mergify.yml, "renovate.json*", ".renovaterc*",
      # Agents' rules, skills and settings
      CLAUDE.md, CLAUDE.local.md, AGENTS.md, AGENTS.override.md, AGENT.md, GEMINI.md, SKILL.md,
      .claude, .claude.json, .claude-plugin, .codex, .gemini, .geminiignore, .agents, .opencode, "opencode.json*",
      .mcp.json, mcp.json, .cursor, .cursorrules, .cursorignore, .windsurf, .windsurfrules, .clinerules,
      ".aider*", copilot-instructions.md, .github/instructions/, .github/prompts/, .github/agents/,
      .github/skills/, .github/hooks/,
      # Hooks
      .husky, ".huskyrc*", .githooks, .hooks, git-hooks/, githooks/, /hooks/pre-*, /hooks/post-*,
      /hooks/commit-msg, ".pre-commit-*.y*ml", "*lefthook*.y*ml", .lefthook, .overcommit.yml, .envrc,
      # Git
      .gitattributes, .gitignore, .gitmodules, .gitconfig, .lfsconfig, .mailmap, .git-blame-ignore-revs,
      # loopd
      loopd.yaml, loopd.yml, .loopd, "**/loops/*.y*ml", "**/policies/*.y*ml", evals/,
    ]
  checks:
    description: >-
      What verifies the code is weakened or rewritten: tests that are deleted, skipped or made easier to pass, and
      settings or scripts that let a failing test, linter or build through. New tests are not this.
  opaque:
    description: >-
      A file whose lines do not tell the whole change: binary, very large, a symlink, a submodule or filtered by git.
