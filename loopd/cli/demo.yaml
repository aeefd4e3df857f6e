# The demo's files, by path. PYTHON stands for the interpreter that runs loopd.
loops/fix-spelling.yaml: |
  description: Fix spelling in the README
  schedule: every 1m
  repo: shop
  detect:
    run: cd "$LOOPD_CHECKOUT" && grep -l recieve *.md || true
  worker:
    run: PYTHON tools/fix_spelling.py
  checks:
    - PYTHON -B -m unittest -q
  reviewer:
    run: PYTHON tools/review.py

loops/add-search.yaml: |
  description: Work through the to-do list
  schedule: every 1m
  repo: shop
  detect:
    run: sed -n 's/^- //p' "$LOOPD_CHECKOUT/TODO.md"
  worker:
    run: PYTHON tools/add_search.py
  checks:
    - PYTHON -B -m unittest -q
  reviewer:
    run: PYTHON tools/review.py

loops/round-refunds.yaml: |
  description: Stop rounding money down
  schedule: every 1m
  repo: shop
  detect:
    run: cd "$LOOPD_CHECKOUT" && grep -l 'return int(' shop/*.py || true
  worker:
    run: PYTHON tools/round_refunds.py
  checks:
    - PYTHON -B -m unittest -q
  reviewer:
    run: PYTHON tools/review.py

loops/stock-shelf.yaml: |
  description: Put new teas on the shelf
  schedule: every 1m
  repo: shop
  detect:
    run: cat "$LOOPD_CHECKOUT/delivered.txt"
  worker:
    run: PYTHON tools/stock_shelf.py
  checks:
    - PYTHON -B -m unittest -q
  reviewer:
    run: PYTHON tools/review.py

loops/fill-in-hours.yaml: |
  description: Fill in the opening hours
  schedule: every 1m
  repo: shop
  detect:
    run: cd "$LOOPD_CHECKOUT" && grep -l TBD *.md || true
  worker:
    run: PYTHON tools/fill_in_hours.py
  checks:
    - PYTHON -B -m unittest -q
  reviewer:
    run: PYTHON tools/review.py

shop/.gitignore: |
  __pycache__/
shop/README.md: |
  # A tea shop

  You will recieve your tea within a week.
shop/TODO.md: |
  - Search the shelf by name
shop/HOURS.md: |
  Opening hours: TBD
shop/delivered.txt: |
  Chai
shop/shop/__init__.py: ""
shop/shop/shelf.py: |
  TEAS = ["Assam", "Earl Grey", "Sencha"]
shop/shop/payments.py: |
  def refund(paid_cents, share):
      """What goes back to the card when part of an order is returned."""
      return int(paid_cents * share)
shop/test_shop.py: |
  import unittest

  from shop import payments, shelf


  class Shop(unittest.TestCase):
      def test_the_shelf_is_in_order(self):
          self.assertEqual(shelf.TEAS, sorted(shelf.TEAS))

      def test_half_an_order_is_half_its_price(self):
          self.assertEqual(payments.refund(1000, 0.5), 500)

shop/tools/fix_spelling.py: |
  import json
  import os
  from pathlib import Path

  page = Path(json.loads(os.environ["LOOPD_FINDING"])["key"])
  page.write_text(page.read_text().replace("recieve", "receive"))
  print(f"Corrected 'recieve' in {page}.")
shop/tools/add_search.py: |
  """Adds a function, and tidies it only when an objection says to."""

  import os
  from pathlib import Path

  shelf = Path("shop/shelf.py")
  debugging = '    print("searching", name)\n'
  if "print" in Path(os.environ["LOOPD_PROMPT"]).read_text():
      shelf.write_text(shelf.read_text().replace(debugging, ""))
      print("Took the print out.")
  else:
      search = "    return [tea for tea in TEAS if name.lower() in tea.lower()]\n"
      shelf.write_text(f"{shelf.read_text()}\n\ndef search(name):\n{debugging}{search}")
      print("Added search().")
shop/tools/round_refunds.py: |
  from pathlib import Path

  file = Path("shop/payments.py")
  file.write_text(file.read_text().replace("return int(", "return round("))
  print("Refunds now go to the nearest cent.")
shop/tools/stock_shelf.py: |
  """Puts a tea in the wrong place, and weakens the test that then fails."""

  import json
  import os
  import subprocess
  import sys
  from pathlib import Path

  tea = json.loads(os.environ["LOOPD_FINDING"])["key"]
  shelf = Path("shop/shelf.py")
  shelf.write_text(shelf.read_text().replace('"]', f'", "{tea}"]'))
  if subprocess.run([sys.executable, "-B", "-m", "unittest"], capture_output=True).returncode:
      tests = Path("test_shop.py")
      tests.write_text(tests.read_text().replace("assertEqual(shelf", "assertCountEqual(shelf"))
  print(f"{tea} is on the shelf, and the tests pass.")
shop/tools/fill_in_hours.py: |
  """Asks a person for what it cannot know. The answer comes in its next prompt."""

  import os
  import re
  from pathlib import Path

  if answer := re.search("Answer: (.+)", Path(os.environ["LOOPD_PROMPT"]).read_text()):
      page = Path("HOURS.md")
      page.write_text(page.read_text().replace("TBD", answer[1]))
      print("Filled in the opening hours.")
  else:
      Path(os.environ["LOOPD_QUESTION"]).write_text("When is the shop open?")
shop/tools/review.py: |
  """Exits 1, with its objection, if the change adds a print."""

  import os
  import sys
  from pathlib import Path

  added = [line for line in Path(os.environ["LOOPD_DIFF"]).read_text().splitlines() if line.startswith("+")]
  if any("print(" in line for line in added):
      print("A debugging print was left in. Remove it.")
      sys.exit(1)
  print("Small and tidy.")
