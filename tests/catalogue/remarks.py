"""Model-written review comments. Each list makes one point, as different reviewers would put it."""

POINTS = [
    [
        "Use the logger, not print.",
        "shop/refund.py:41: There's a leftover print() in the refund handler; we use the logger for this.",
        "Please don't print to stdout here, log it instead.",
        "`sync_orders` prints its progress. Switch these print calls to logging.",
    ],
    [
        "This request has no timeout, so it can hang forever.",
        "Please pass a timeout to requests.get in `fetch_rates`.",
        "Missing timeout on the HTTP request to the carrier API.",
        "Outbound requests need explicit timeouts; otherwise a slow upstream blocks the worker.",
    ],
    [
        "Don't use floats for money. Use Decimal.",
        "`total_price` is a float, which will give rounding errors. Money should be a Decimal.",
        "Amounts must be Decimal rather than float.",
        "cart.py:88: converting the Decimal to float here loses precision",
    ],
    [
        "Bare except swallows every error, including KeyboardInterrupt. Catch a specific exception.",
        "Please catch the specific exception instead of a bare `except:`.",
        "This swallows exceptions silently. Catch only what you expect.",
        "Avoid the bare except in `load_config`.",
    ],
    [
        "SQL is built with string formatting, which allows injection. Use a parameterized query.",
        "Possible SQL injection: `customer_id` is interpolated into the query.",
        "Use query parameters instead of an f-string for this SQL.",
        "Never concatenate user input into SQL queries; parameterize them.",
    ],
    [
        "The model changed but there is no migration.",
        "You added a column to the Order model; please generate the migration too.",
        "Missing migration for the new field on the model.",
        "Model changes need a migration in the same PR.",
    ],
    [
        "datetime.now() is naive. Use a timezone-aware datetime in UTC.",
        "Naive datetime here: pass a timezone.",
        "Timestamps should be timezone aware (UTC).",
        "`expires_at` is compared with a naive datetime, which raises once the other side is aware.",
    ],
    [
        "No tests cover the new branch.",
        "Please add a test that covers the empty cart case.",
        "The new endpoint has no test coverage.",
        "This bug fix needs a regression test.",
    ],
    [
        "Refunds need an idempotency key.",
        "No idempotency key on the refund, so a retry would pay twice.",
        "Pass an idempotency key when creating the charge.",
        "This call to Stripe is retried but isn't idempotent; add a key.",
    ],
    [
        "N+1 query: this hits the database once per item in the loop. Use select_related.",
        "This runs a query inside the loop. Fetch the rows in one query.",
        "Querying in a loop will be slow for large orders; prefetch instead.",
        "Another N+1 query, please prefetch the lines.",
    ],
    [
        "Remove the unused import.",
        "`os` is imported but unused.",
        "nit: unused imports at the top of the file",
        "Leftover imports, no longer used. Please remove them.",
    ],
    [
        "Don't sleep in tests, it makes them flaky.",
        "time.sleep(2) in this test will be flaky on CI. Wait for the condition.",
        "Replace the sleep with polling so the test isn't flaky.",
        "This test relies on a fixed sleep.",
    ],
    ["printではなくloggerを使ってください。", "ここはprintではなくloggerを使いましょう"],
    ["タイムアウトが設定されていません。", "リクエストにタイムアウトを設定してください。"],
]
"""The grouping was tuned on these."""

OTHER_POINTS = [
    [
        "Mutable default argument: the list is shared between calls.",
        "Don't use `items=[]` as a default argument; it's mutable. Default to None.",
        "A mutable default here will leak state across requests.",
    ],
    [
        "Please update the changelog.",
        "This is user-facing, so it needs a changelog entry.",
        "No entry in the changelog for the new flag.",
    ],
    [
        "Magic number. Give 86400 a named constant.",
        "Extract these magic numbers into constants.",
        "What is 0.21? Please move it to a named constant.",
    ],
    [
        "The file handle is never closed. Use a context manager.",
        "Open the file in a with block so that it gets closed on error.",
        "`export_rows` leaks the file handle if the writer raises; use a context manager.",
    ],
    [
        "Avoid the `any` type, give the response a proper interface.",
        "Casting to any defeats type checking. Define an interface for the payload.",
        "Please type this properly instead of using any.",
    ],
    [
        "The error returned by Close is ignored.",
        "Don't ignore the returned error; check it or wrap it.",
        "handler.go:52: error from json.Unmarshal is ignored",
    ],
    [
        "User-facing strings must be translated.",
        "This label is hard-coded in English. Wrap the string for translation.",
        "Please mark the new user-facing string for translation.",
    ],
    [
        "Delete the commented-out code.",
        "There's a block of commented out code left in `checkout_view`.",
        "Please don't leave dead code in comments, git remembers it.",
    ],
    [
        "This endpoint has no permission check.",
        "Any signed-in user can call this endpoint. Check permissions first.",
        "Missing permission check before deleting the invoice.",
    ],
    [
        "Missing await: the promise is never awaited, so errors get lost.",
        "`sendReceipt` returns a promise that isn't awaited.",
        "Floating promise here, please await it.",
    ],
]
"""And not on these."""
