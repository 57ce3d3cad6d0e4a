"""Prints a seeded order-entry workload, one SQL statement a line, for SQLite or PostgreSQL.

usage: orders.py SEED TRANSACTIONS
"""

import random
import sys

CUSTOMERS, ITEMS = 400, 300
WORDS = [
    "amber",
    "basalt",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "garnet",
    "harbor",
    "indigo",
    "juniper",
    "kelp",
    "lichen",
]

SCHEMA = """\
CREATE TABLE customer(id integer PRIMARY KEY, name text, region integer, balance integer);
CREATE TABLE item(id integer PRIMARY KEY, title text, price integer, stock integer);
CREATE TABLE orders(id integer PRIMARY KEY, customer integer, day integer, state text);
CREATE TABLE line(orders integer, item integer, quantity integer, note text);
CREATE INDEX orders_by_customer ON orders(customer, day);
CREATE INDEX line_by_order ON line(orders);
CREATE INDEX customer_by_name ON customer(name);"""


def phrase(rng: random.Random) -> str:
    return " ".join(rng.sample(WORDS, 2))


def report(rng: random.Random, order: int, customer: int) -> str:
    recent = f"BETWEEN {order - 20} AND {order}"
    return rng.choice(
        [
            f"SELECT o.id, sum(l.quantity * i.price) FROM orders o JOIN line l ON l.orders = o.id JOIN item i"
            f" ON i.id = l.item WHERE o.id {recent} GROUP BY o.id ORDER BY 2 DESC, 1 LIMIT 3;",
            f"SELECT upper(name), length(name), CASE WHEN balance < 0 THEN 'owes' ELSE 'clear' END"
            f" FROM customer WHERE name = '{phrase(rng)}' ORDER BY id LIMIT 2;",
            f"SELECT id, day, rank() OVER (ORDER BY day) FROM orders WHERE customer = {customer} ORDER BY id LIMIT 2;",
            f"WITH mine AS (SELECT id FROM orders WHERE customer = {customer}) SELECT count(*),"
            f" coalesce(max(quantity), 0) FROM line WHERE orders IN (SELECT id FROM mine);",
            f"SELECT count(DISTINCT item) FROM line WHERE orders {recent} AND note LIKE '%{rng.choice(WORDS)}%';",
        ]
    )


def main() -> None:
    rng = random.Random(int(sys.argv[1]))
    print(SCHEMA)
    for row in range(CUSTOMERS):
        print(f"INSERT INTO customer VALUES({row}, '{phrase(rng)}', {rng.randrange(8)}, 0);")
    for row in range(ITEMS):
        print(f"INSERT INTO item VALUES({row}, '{phrase(rng)}', {rng.randrange(1, 900)}, 1000);")
    for order in range(int(sys.argv[2])):
        customer = rng.randrange(CUSTOMERS)
        print("BEGIN;")
        print(f"INSERT INTO orders VALUES({order}, {customer}, {rng.randrange(365)}, 'open');")
        for item in rng.sample(range(ITEMS), rng.randrange(1, 4)):
            print(f"INSERT INTO line VALUES({order}, {item}, {rng.randrange(1, 9)}, '{phrase(rng)}');")
            print(f"UPDATE item SET stock = stock - 1 WHERE id = {item};")
        print(f"UPDATE customer SET balance = balance - {rng.randrange(99)} WHERE id = {customer};")
        print(report(rng, order, customer))
        if order > 200:
            print(f"DELETE FROM line WHERE orders = {order - 200};")
            print(f"DELETE FROM orders WHERE id = {order - 200};")
        print("COMMIT;")


main()
