#!/usr/bin/env bash
# Posts a report on the pull request, or replaces the one that has the same key.
#   comment.sh KEY REPORT_FILE <TOKEN
set -euo pipefail

token=$(cat)
marker="<!-- memprofile $(printf '%s' "$1" | cksum | cut -d' ' -f1) -->"
issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues

api() {
  curl --silent --show-error --fail --max-time 60 --header @<(printf 'Authorization: Bearer %s' "$token") \
    --header 'Accept: application/vnd.github+json' --header 'Content-Type: application/json' "$@"
}

id=""
for page in {1..100}; do
  comments=$(api "$issues/$PULL_REQUEST/comments?per_page=100&page=$page")
  id=$(jq -r --arg marker "$marker" 'map(select((.body // "") | startswith($marker)))[0].id // ""' <<<"$comments")
  if [ -n "$id" ] || [ "$(jq length <<<"$comments")" -lt 100 ]; then break; fi
done

jq --null-input --arg marker "$marker" --rawfile report "$2" '{body: ($marker + "\n" + $report)}' |
  if [ -n "$id" ]; then
    api --request PATCH --data @- "$issues/comments/$id"
  else
    api --request POST --data @- "$issues/$PULL_REQUEST/comments"
  fi >/dev/null
