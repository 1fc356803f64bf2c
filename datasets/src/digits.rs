//! Decimal numbers without `fmt`, which would cost more than the rest of a record.

/// Appends `value`, padded with zeros to `width` digits.
pub fn push_padded(out: &mut Vec<u8>, mut value: u64, width: usize) {
    let mut digits = [b'0'; 20];
    let mut start = digits.len();
    while value > 0 {
        start -= 1;
        digits[start] += (value % 10) as u8;
        value /= 10;
    }
    out.extend_from_slice(&digits[start.min(digits.len() - width)..]);
}

pub fn push_number(out: &mut Vec<u8>, value: u64) {
    push_padded(out, value, 1);
}

/// Appends `units` of the last of `places` decimal places.
pub fn push_decimal(out: &mut Vec<u8>, units: i64, places: u32) {
    if units < 0 {
        out.push(b'-');
    }
    let (units, one) = (units.unsigned_abs(), 10u64.pow(places));
    push_number(out, units / one);
    out.push(b'.');
    push_padded(out, units % one, places as usize);
}
