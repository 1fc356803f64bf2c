//! The three tables of TPC-H's query 3. The benchmark fixes their values, so they have no seed.

use std::sync::LazyLock;

use tpchgen::distribution::Distributions;
use tpchgen::generators::{CustomerGenerator, LineItemGenerator, OrderGenerator};
use tpchgen::text::TextPool;

use crate::object::Object;
use crate::{Fields, Generator};

const MONEY: &str = "decimal(15, 2)";

pub const CUSTOMER: Fields = &[
    ("c_custkey", "int64"),
    ("c_name", "string"),
    ("c_address", "string"),
    ("c_nationkey", "int64"),
    ("c_phone", "string"),
    ("c_acctbal", MONEY),
    ("c_mktsegment", "string"),
    ("c_comment", "string"),
];

pub const ORDERS: Fields = &[
    ("o_orderkey", "int64"),
    ("o_custkey", "int64"),
    ("o_orderstatus", "string"),
    ("o_totalprice", MONEY),
    ("o_orderdate", "date"),
    ("o_orderpriority", "string"),
    ("o_clerk", "string"),
    ("o_shippriority", "int32"),
    ("o_comment", "string"),
];

pub const LINEITEM: Fields = &[
    ("l_orderkey", "int64"),
    ("l_partkey", "int64"),
    ("l_suppkey", "int64"),
    ("l_linenumber", "int32"),
    ("l_quantity", MONEY),
    ("l_extendedprice", MONEY),
    ("l_discount", MONEY),
    ("l_tax", MONEY),
    ("l_returnflag", "string"),
    ("l_linestatus", "string"),
    ("l_shipdate", "date"),
    ("l_commitdate", "date"),
    ("l_receiptdate", "date"),
    ("l_shipinstruct", "string"),
    ("l_shipmode", "string"),
    ("l_comment", "string"),
];

/// Comments are cut from this text. The standard's is 300 MiB, which would dwarf a topology's own memory,
/// so the comments differ from dbgen's. No other column does.
static TEXT: LazyLock<TextPool> = LazyLock::new(|| TextPool::new(1 << 20, Distributions::static_default()));

struct Table<Rows: Iterator> {
    rows: Rows,
    write: fn(Rows::Item, &mut Vec<u8>),
}

impl<Rows: Iterator + Send> Generator for Table<Rows> {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        self.rows.next().map(|row| (self.write)(row, out)).is_some()
    }
}

pub fn customer(scale: f64) -> Box<dyn Generator> {
    let words = Distributions::static_default();
    Box::new(Table {
        rows: CustomerGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, &TEXT).iter(),
        write: |row, out| {
            let mut object = Object::new(out, CUSTOMER);
            object.number(row.c_custkey as u64).shown(row.c_name).shown(row.c_address);
            object.number(row.c_nationkey as u64).shown(row.c_phone).decimal(row.c_acctbal.0, 2);
            object.text(row.c_mktsegment).text(row.c_comment);
        },
    })
}

pub fn orders(scale: f64) -> Box<dyn Generator> {
    let words = Distributions::static_default();
    Box::new(Table {
        rows: OrderGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, &TEXT).iter(),
        write: |row, out| {
            let mut object = Object::new(out, ORDERS);
            object.number(row.o_orderkey as u64).number(row.o_custkey as u64).shown(row.o_orderstatus);
            object.decimal(row.o_totalprice.0, 2).shown(row.o_orderdate).text(row.o_orderpriority);
            object.shown(row.o_clerk).number(row.o_shippriority as u64).text(row.o_comment);
        },
    })
}

pub fn lineitem(scale: f64) -> Box<dyn Generator> {
    let words = Distributions::static_default();
    Box::new(Table {
        rows: LineItemGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, &TEXT).iter(),
        write: |row, out| {
            let mut object = Object::new(out, LINEITEM);
            object.number(row.l_orderkey as u64).number(row.l_partkey as u64).number(row.l_suppkey as u64);
            object.number(row.l_linenumber as u64).decimal(row.l_quantity * 100, 2);
            object.decimal(row.l_extendedprice.0, 2).decimal(row.l_discount.0, 2).decimal(row.l_tax.0, 2);
            object.text(row.l_returnflag).text(row.l_linestatus);
            object.shown(row.l_shipdate).shown(row.l_commitdate).shown(row.l_receiptdate);
            object.text(row.l_shipinstruct).text(row.l_shipmode).text(row.l_comment);
        },
    })
}
