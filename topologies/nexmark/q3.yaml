# Nexmark query 3: who sells in category 10 in three states.
version: 1
name: nexmark-q3

params:
  person: person.jsonl
  auction: auction.jsonl
  output: nexmark-q3.jsonl

spouts:
  person:
    type: file
    path: ${person}
    format: json
    fields:
      id: int64
      name: string
      city: string
      state: string
  auction:
    type: file
    path: ${auction}
    format: json
    fields:
      id: int64
      seller: int64
      category: int64

bolts:
  sellers:
    type: sql
    query: |
      SELECT p.name, p.city, p.state, a.id
      FROM auction AS a JOIN person AS p ON a.seller = p.id
      WHERE a.category = 10 AND upper(p.state) IN ('OR', 'ID', 'CA')

sinks:
  out:
    type: file
    from: sellers
    path: ${output}
    format: json
