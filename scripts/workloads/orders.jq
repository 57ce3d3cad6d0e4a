# Reads the statements that orders.py prints, and reports on them in batches, through each format that jaq knows.

def literal: if startswith("'") then ltrimstr("'") | rtrimstr("'") else tonumber end;

def statement:
  {
    verb: (split(" ")[0] | rtrimstr(";") | ascii_downcase),
    table: (first(capture("(INTO|FROM|UPDATE) (?<name>[a-z]+)").name) // "none"),
    values: [match("'[^']*'|\\b[0-9]+"; "g").string | literal],
    size: utf8bytelength,
  }
  | .day = (1700000000 + 86400 * ([.values[] | numbers] | add // 0) | todate);

def summary:
  group_by(.table)
  | map({
      key: .[0].table,
      value: {
        verbs: (reduce .[].verb as $verb ({}; .[$verb] += 1)),
        words: ([.[].values[] | strings | splits(" +")] | unique | join(",") | @base64),
        spread: (map(.size) | (add / length) as $mean | map(pow(. - $mean; 2)) | add / length | sqrt | round),
        product: (reduce limit(20; .[].size) as $size (1; . * $size) | tostring),
        latest: (max_by(.day).day | fromdate | strftime("%a %d %b %Y")),
      },
    })
  | from_entries;

def markup: {t: "batch", c: map({t: .verb, a: {table, day}, c: [.values | tojson | @uri]})};

[inputs] | range(0; length; 25) as $start | .[$start:$start + 25] | map(statement)
| (summary | ., (totoml | fromtoml | [paths(scalars) | join("/")] | sort | length)),
  (toyaml | fromyaml | tocbor | fromcbor | tojson | fromjson | walk(if type == "number" then . % 97 end) | .[0]),
  (markup | toxml | fromxml | [.. | objects | .t] | length),
  (map(try (.values[2] | ascii_upcase) catch "not text") | unique | @json "third: \(.)"),
  (del(.[].values) | map(with_entries(.key |= .[:1]) | "\(.v):\(.s)") | .[:3] | @sh)
