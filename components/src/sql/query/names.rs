//! Letter case. DataFusion sees every name in lower case, and the output gets its spelling back. Only
//! names that one table has in two spellings stay as they are written.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;

use arrow::datatypes::{DataType, Field, Fields};
use datafusion_sql::sqlparser::ast::{Expr, Ident, Query, Select, SelectItem, SetExpr, VisitMut, VisitorMut};

use crate::shape::Shape;

#[derive(Default)]
pub struct Spellings {
    /// In lower case.
    ambiguous: HashSet<String>,
    /// How each alias is written, by the name that DataFusion knows.
    aliases: HashMap<String, String>,
    /// The same for the outermost SELECT. DataFusion drops an alias that only changes the letter case.
    outputs: HashMap<String, String>,
}

impl Spellings {
    pub fn new<'a>(streams: impl Iterator<Item = &'a Shape>) -> Self {
        let mut spellings = Self::default();
        streams.for_each(|shape| spellings.note(shape.schema().fields()));
        spellings
    }

    fn note(&mut self, fields: &Fields) {
        let mut seen = HashSet::new();
        for field in fields {
            self.ambiguous.extend(seen.replace(field.name().to_lowercase()));
            if let DataType::Struct(nested) = field.data_type() {
                self.note(nested);
            }
        }
    }

    fn folded(&self, name: &str) -> String {
        Some(name.to_lowercase()).filter(|lower| !self.ambiguous.contains(lower)).unwrap_or(name.to_owned())
    }

    pub(super) fn fields_of(&self, shape: &Shape) -> Fields {
        shape.fields().map(|(name, kind)| Field::new(self.folded(&name), kind, true)).collect()
    }

    /// Folds the names of a query. The outermost one comes last.
    pub(super) fn fold(&mut self, query: &mut Query) {
        self.outputs = self.aliases_in(first_select(&query.body));
        let ControlFlow::Continue(()) = query.visit(self);
    }

    fn aliases_in(&self, select: Option<&Select>) -> HashMap<String, String> {
        let aliases =
            select.into_iter().flat_map(|select| &select.projection).filter_map(|item| match item {
                SelectItem::ExprWithAlias { alias, .. } => {
                    Some((self.folded(&alias.value), alias.value.clone()))
                }
                _ => None,
            });
        aliases.collect()
    }

    pub fn alias(&self, name: &str) -> Option<&str> {
        self.aliases.get(name).map(String::as_str)
    }

    pub fn output(&self, name: &str) -> Option<&str> {
        self.outputs.get(name).map(String::as_str)
    }
}

fn first_select(body: &SetExpr) -> Option<&Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::Query(query) => first_select(&query.body),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

impl VisitorMut for Spellings {
    type Break = Infallible;

    /// A value with no alias is named by its text, and a nested field by its last part.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        self.aliases.extend(self.aliases_in(Some(select)));
        let mut taken: HashSet<String> = HashSet::new();
        for item in &mut select.projection {
            let SelectItem::UnnamedExpr(expression) = item else { continue };
            let name = match &*expression {
                Expr::Identifier(_) => continue,
                Expr::CompoundIdentifier(path) => {
                    path.last().map_or(String::new(), |last| last.value.clone())
                }
                other => {
                    let text = other.to_string();
                    self.aliases.insert(self.folded(&text), text.clone());
                    text
                }
            };
            if taken.insert(self.folded(&name)) {
                *item = SelectItem::ExprWithAlias { expr: expression.clone(), alias: Ident::new(name) };
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<Infallible> {
        name.value = self.folded(&name.value);
        ControlFlow::Continue(())
    }
}
