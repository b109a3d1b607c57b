"""A small database with every kind of key."""

import sqlite3
from contextlib import closing

SQL = """
CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, mail TEXT UNIQUE,
  zip TEXT, boss INTEGER REFERENCES customer);
CREATE TABLE product (code TEXT PRIMARY KEY, title TEXT, price NUMERIC(6, 2),
  since DATE);
CREATE TABLE sale (id INTEGER PRIMARY KEY,
  customer_id INTEGER REFERENCES customer (id), at TIMESTAMP);
CREATE TABLE line (
  sale_id INTEGER REFERENCES sale (id),
  product_code TEXT REFERENCES product (code),
  price NUMERIC(6, 2), quantity INTEGER, PRIMARY KEY (sale_id, product_code));
CREATE TABLE paid (payer INTEGER REFERENCES customer (id),
  payee INTEGER REFERENCES customer (id), amount REAL);
CREATE TABLE shelf (aisle INTEGER, bay TEXT, PRIMARY KEY (aisle, bay));
CREATE TABLE note (
  mail TEXT REFERENCES customer (mail), bay TEXT, aisle INTEGER, said TEXT,
  FOREIGN KEY (bay, aisle) REFERENCES shelf (bay, aisle));
INSERT INTO customer VALUES (1, 'Ann', 'a@x', '02134', NULL), (2, 'Bob',
  'b@x', '10115', 1), (3, 'NULL', NULL, NULL, 1);
INSERT INTO product VALUES ('007', 'Jug', 4.5, '2020-01-02'), ('7', 'Vase',
  20, NULL);
INSERT INTO sale VALUES (1, 1, '2021-03-04 10:30:00'), (2, 2,
  '2021-04-01 00:00:00'), (3, NULL, NULL);
INSERT INTO line VALUES (1, '007', 4, 2), (1, '7', 19.5, 1), (2, '007', 4.5,
  10);
INSERT INTO paid VALUES (1, 2, 10), (1, 2, 10), (1, 2, 0.25), (2, 3, NULL);
INSERT INTO shelf VALUES (1, 'a'), (1, 'b');
INSERT INTO note VALUES ('b@x', 'b', 1, 'Late'), ('b@x', 'b', 1, 'Late'),
  ('a@x', NULL, 2, 'Fine');
"""
ANSWERS = {
    'SELECT ?n ?z { ?c a :customer ; :name ?n OPTIONAL { ?c :zip ?z } }': [
        ('Ann', '02134'),
        ('Bob', '10115'),
        ('NULL', None),
    ],
    'SELECT ?x { ?x :boss :Ann }': [('customer:2',), ('customer:3',)],
    'SELECT ?n (SUM(?p * ?q) AS ?s) { ?o :customer/:name ?n ; :line ?x {| '
    ':price ?p ; :quantity ?q |} } GROUP BY ?n': [
        ('Ann', 27.5),
        ('Bob', 45),
    ],
    'SELECT * { ?x :price ?p }': [('product:007', 4.5), ('product:7', 20)],
    'SELECT (COUNT(*) AS ?n) { ?a :paid ?b ~ ?edge }': [(4,)],
    'SELECT (SUM(?v) AS ?s) { :Ann :paid :Bob {| :amount ?v |} }': [(20.25,)],
    'SELECT * { ?x :at ?t }': [
        ('sale:1', '2021-03-04T10:30:00'),
        ('sale:2', '2021-04-01'),
    ],
    'SELECT ?c ?s { [] :said "Late" ; :mail ?c ; :shelf ?s }': [
        ('customer:2', 'shelf:1:b')
    ]
    * 2,
    'SELECT ?a { [] :said "Fine" ; :aisle ?a }': [(2,)],
}


def write_shop(path, sql=SQL):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)
    return path
