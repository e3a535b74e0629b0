#!/bin/sh
# Creates .venv with the Python version in .python-version, unless it has that version already.
# The first argument, if there is one, is an interpreter to try before the others.
set -eu
version=$(cat .python-version)

has_version() {
    "$1" -c "import sys; sys.exit('%d.%d' % sys.version_info[:2] != '$version')" 2>/dev/null
}

has_version .venv/bin/python && exit
for interpreter in "$@" "python$version" python3 python; do
    has_version "$interpreter" && exec "$interpreter" -m venv --clear .venv
done
command -v uv >/dev/null && exec uv venv --quiet --seed --clear --python "$version" .venv
echo "roi-viz needs Python $version: install it from python.org, or install uv, which then provides it." >&2
exit 1
