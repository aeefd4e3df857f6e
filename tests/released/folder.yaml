# The folder in which history.sql was made. shop/ becomes a git repository of one commit.
loopd.yaml: |
  sandbox: host
  web: "off"
shop/README.md: |
  A shop.
loops/refunds.yaml: |
  repo: shop
  worker:
    run: mkdir -p payments && echo 'def refund(order):' 'return order.total' > payments/refund.py
  checks: [test -s payments/refund.py]
  reviewer:
    run: "true"
loops/greet.yaml: |
  repo: shop
  worker:
    run: if test $LOOPD_ATTEMPT = 1; then echo 'print(1)'; else echo 'log(1)'; fi > greet.py
  reviewer:
    run: if grep -q print greet.py; then echo 'Use the logger, not print.'; exit 1; fi
loops/certificates.yaml: |
  detect:
    run: echo shop.example.com
evals/rules.yaml: |
  fixtures: evals/fixtures/*
  worker:
    run: echo tea > menu.txt
  trials: 2
evals/fixtures/menu/PROMPT.md: |
  Write the menu.
evals/fixtures/menu/EVAL.yaml: |
  written: {file: menu.txt}
