#!/bin/sh
# Compacts a request body, then searches its archive. Needs `snapcompact serve`, curl and jq.
#   examples/curl.sh request.json "some text"
set -eu
service=${SNAPCOMPACT_URL:-http://127.0.0.1:8787}
call() { curl --silent --show-error --fail-with-body -H "X-Snapcompact-Key: ${SNAPCOMPACT_API_KEY:-}" "$@"; }

answer=$(jq '{request: .}' "$1" | call --json @- "$service/compact")
# The request to send is `.request`.
printf '%s' "$answer" | jq -c '.report | {applied, pages, tokens_before, tokens_after}'

archive=$(printf '%s' "$answer" | jq -r '.archive // empty')
[ -n "$archive" ] || { echo "The request is too short to have an archive." >&2; exit 1; }
call --get --data-urlencode "q=$2" "$service/archives/$archive/search" | jq -c '.matches[]'
