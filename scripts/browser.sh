#!/bin/sh
# Where the system has no chromium for the tests, puts Playwright's on .venv's PATH.
set -eu
command -v chromium >/dev/null && exit

echo "Installing Playwright's Chromium and the system libraries that it needs"
.venv/bin/playwright install --with-deps --no-shell chromium
ln -sf "$(.venv/bin/python -c 'from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    print(playwright.chromium.executable_path)')" .venv/bin/chromium
