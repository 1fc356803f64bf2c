use datafusion_expr::Expr;
use orientstream_spec::manifest::{Named, Node, Period, Placed, Problems, Setting, Value, suggest};
use orientstream_spec::units::parse_duration;
use orientstream_spec::{choice_setting, scalar_setting, settings};

use crate::joins::{Join, JoinKind, Within, joined_shape};
use crate::plan::{Inputs, Site};
use crate::registry::ComponentType;
use crate::shape::{Shape, find_name};
use crate::sql::{column, parse_expression};
use crate::time::micros;

settings! {
    /// Joins two streams, `from: [left, right]`, on equal keys. It emits the left's fields and then the
    /// right's.
    pub struct JoinBolt {
        /// Fields that both sides have, or a map from the left's fields to the right's. Null matches nothing.
        on: Option<On>,
        /// `left` also emits a left row that has no match, with nulls.
        kind: JoinKind = "inner",
        /// A further SQL condition for a match, over the fields that the join emits.
        r#where: Option<Placed<String>>,
        /// Put before the name of each field of the right. Left out, only a name that the left has too is
        /// changed, to `ID_name`.
        prefix: Option<String>,
        /// Forgets a row this long after it arrived, by the clock.
        ttl: Option<Placed<Period>>,
        /// `[earliest, latest]`: a right row's event time less the left row's, such as `[-1m, 10m]`. Or
        /// `window`, for rows of the same closed window. Late records go to the stream `id.late`.
        within: Option<Placed<Span>>,
    }
}

choice_setting!(JoinKind { "inner" => JoinKind::Inner, "left" => JoinKind::Left });

/// Pairs of field names.
#[derive(Clone, Debug)]
pub struct On(Vec<[Placed<String>; 2]>);

impl Setting for On {
    fn expects() -> String {
        "a field, a list of fields, or a map of `left: right`".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        Some(Self(match node.value {
            Value::Map(_) => Named::read(node, key, problems)?.0.into_iter().map(Into::into).collect(),
            _ => Vec::<Placed<String>>::read(node, key, problems)?
                .into_iter()
                .map(|it| [it.clone(), it])
                .collect(),
        }))
    }
}

#[derive(Clone, Copy, Debug)]
enum Span {
    Window,
    Between(i64, i64),
}

/// A duration that may be negative, in microseconds.
struct Offset(i64);

scalar_setting!(Offset, "a duration such as `10m`, `0s` or `-5s`", |text| {
    let (sign, rest) = text.trim().strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    parse_duration(rest).map(|it| Offset(sign * micros(it)))
});

impl Setting for Span {
    fn expects() -> String {
        "two durations such as `[0s, 10m]`, or `window`".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        match &node.value {
            Value::List(items) if items.len() == 2 => {
                let bounds = Vec::<Offset>::read(node, key, problems)?;
                Some(Self::Between(bounds[0].0, bounds[1].0))
            }
            _ if node.as_str().is_some_and(|it| it.trim().eq_ignore_ascii_case("window")) => {
                Some(Self::Window)
            }
            _ => orientstream_spec::manifest::mismatch(node, key, problems),
        }
    }
}

/// What `join` and `table_join` read alike from their settings.
pub struct Matching {
    pub on: Vec<(Expr, Expr)>,
    pub right_fields: Vec<(String, usize)>,
    pub condition: Option<Expr>,
}

/// A side of a join, with what it is called.
pub type Titled<'a> = (&'a str, &'a Shape);

impl On {
    fn columns(&self, site: &mut Site, sides: [Titled; 2]) -> Option<Vec<[usize; 2]>> {
        let mut find = |name: &Placed<String>, (title, shape): Titled| {
            shape.find(&name.value).or_else(|| {
                let message = format!("joins on `{}`, which `{title}` does not have", name.value);
                site.refuse(name.place, &message, &suggest("it has", &name.value, shape.names()))
            })
        };
        let pairs: Vec<_> =
            self.0.iter().map(|[one, other]| [find(one, sides[0]), find(other, sides[1])]).collect();
        pairs.into_iter().map(|[one, other]| Some([one?, other?])).collect()
    }

    /// `also` are further pairs of columns that must be equal.
    pub fn matching(
        &self,
        site: &mut Site,
        sides: [Titled; 2],
        also: impl IntoIterator<Item = [usize; 2]>,
        prefix: Option<&str>,
        condition: Option<&Placed<String>>,
    ) -> Option<Matching> {
        let ([(_, left), (title, right)], mut pairs) = (sides, self.columns(site, sides)?);
        pairs.extend(also);
        if pairs.is_empty() {
            return site.refuse(site.component.id.place, "needs `on`", "name the fields that must be equal");
        }
        // A key that has one name and type on both sides is emitted once.
        let is_repeat = |column: usize| {
            prefix.is_none()
                && pairs
                    .iter()
                    .any(|[one, other]| *other == column && left.field(*one) == right.field(column))
        };
        let mut right_fields: Vec<(String, usize)> = Vec::new();
        for column in right.columns().filter(|column| !is_repeat(*column)) {
            let name = match (prefix, right.name(column)) {
                (Some(prefix), name) => format!("{prefix}{name}"),
                (None, name) if find_name(left.names(), name).is_some() => {
                    format!("{}_{name}", title.replace('.', "_"))
                }
                (None, name) => name.to_owned(),
            };
            if left.names().chain(right_fields.iter().map(|it| it.0.as_str())).any(|other| other == name) {
                let message = format!("would emit two fields named `{name}`");
                return site.refuse(
                    site.component.id.place,
                    &message,
                    "set a `prefix` that keeps the names apart",
                );
            }
            right_fields.push((name, column));
        }
        let condition = match condition {
            Some(text) => Some(parse_expression(site, text, &joined_shape(left, right, &right_fields))?),
            None => None,
        };
        let on = pairs.into_iter().map(|[one, other]| (column(left, one), column(right, other))).collect();
        Some(Matching { on, right_fields, condition })
    }
}

impl ComponentType for JoinBolt {
    fn plan(self, site: &mut Site) -> Option<()> {
        let place = site.component.id.place;
        let inputs = site.each_input()?;
        let [(left_name, left), (right_name, right)] = &inputs[..] else {
            return site.refuse(place, "needs exactly two inputs", "write `from: [left, right]`");
        };
        site.refuse_grouping("join key")?;
        let within = match (&self.ttl, &self.within) {
            (Some(ttl), Some(_)) => {
                let message = "has both `ttl` and `within`";
                return site.refuse(
                    ttl.place,
                    message,
                    "remove `ttl`: the watermark already drops its state",
                );
            }
            (ttl, None) => Within::History { ttl: ttl.as_ref().map(|ttl| ttl.value.0) },
            (None, Some(Placed { value: Span::Window, .. })) => Within::Window,
            (None, &Some(Placed { value: Span::Between(lower, upper), .. })) => {
                let times = [time_of(site, left_name, left), time_of(site, right_name, right)];
                Within::Interval { times: [times[0]?, times[1]?], lower, upper }
            }
        };
        let windows = left.shape.window.zip(right.shape.window).filter(|_| matches!(within, Within::Window));
        if matches!(within, Within::Window) && windows.is_none() {
            let message = "joins within windows, which needs rows of closed windows on both sides";
            return site.refuse(
                place,
                message,
                "read two `window` bolts, and keep their window_start and window_end",
            );
        }
        let bounds = windows.into_iter().flat_map(|(one, other)| [[one[0], other[0]], [one[1], other[1]]]);
        // Equal windows have equal times, and as a key the field is emitted once.
        let time =
            |inputs: &Inputs| inputs.shape.find("window_time").filter(|it| inputs.shape.times.contains(it));
        let bounds = bounds.chain(windows.and(time(left).zip(time(right))).map(Into::into));
        let sides = [(left_name.value.as_str(), &left.shape), (right_name.value.as_str(), &right.shape)];
        let Matching { on, right_fields, condition } = self.on.unwrap_or(On(Vec::new())).matching(
            site,
            sides,
            bounds,
            self.prefix.as_deref(),
            self.r#where.as_ref(),
        )?;
        let added = Join { kind: self.kind, on, right_fields, condition, within }.add(site, left, right);
        site.or_refuse(place, added).map(drop)
    }
}

fn time_of(site: &mut Site, name: &Placed<String>, inputs: &Inputs) -> Option<usize> {
    inputs.shape.times.first().copied().or_else(|| {
        let message = format!("joins within an interval, and `{}` has no event time", name.value);
        site.refuse(name.place, &message, "give its spout an `event_time`, and pass that field on unchanged")
    })
}
