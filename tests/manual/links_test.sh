#!/usr/bin/env bash
# Every link in the manual leads to a file and a heading that exist, and the README lists every page.
set -euo pipefail
cd "$(dirname "$0")/../.."

anchors_of() { sed -nE 's/^#+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'; }

faults=()
for page in README.md docs/*.md docs/jobs/*.md; do
  [[ $page == README.md ]] || grep -qF "($page)" README.md || faults+=("README.md lacks $page")
  while IFS='#' read -r file anchor; do
    target=$(dirname "$page")/${file:-$(basename "$page")}
    if [[ ! -e $target ]]; then
      faults+=("$page: there is no $file")
    elif [[ -n $anchor ]] && ! grep -qxF -- "$anchor" <<<"$(anchors_of "$target")"; then
      faults+=("$page: $target has no heading #$anchor")
    fi
  done < <(grep -oP '\]\(\K[^):\s]+(?=\))' "$page")
done
((${#faults[@]} == 0)) || { printf '%s\n' "${faults[@]}" && exit 1; }
