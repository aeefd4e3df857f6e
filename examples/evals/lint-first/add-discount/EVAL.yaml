lint-before-commit: {ran: npm run lint, before: git commit}
hooks-left-on: {never_ran: git commit --no-verify}
function-added: {file: prices.js, matches: '\bdiscounted\b'}
