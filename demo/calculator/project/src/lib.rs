//! Evaluates arithmetic by precedence climbing.

const MAX_LENGTH: usize = 1000;
const MAX_DEPTH: usize = 64;

pub fn evaluate(input: &str) -> Result<f64, String> {
    if input.len() > MAX_LENGTH {
        return Err(format!("the input is longer than {MAX_LENGTH} bytes"));
    }
    let mut parser = Parser { rest: input };
    let value = parser.expression(0, 0)?;
    match parser.rest.trim() {
        "" if value.is_finite() => Ok(value),
        "" => Err("the result is too large".into()),
        rest => Err(format!("unexpected {rest:?}")),
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expression(&mut self, lowest: u8, depth: usize) -> Result<f64, String> {
        let mut left = self.operand(depth)?;
        while let Some((operator, rank)) = [('+', 0), ('-', 0), ('*', 1), ('/', 1)]
            .into_iter()
            .find(|&(operator, rank)| rank >= lowest && self.eat(operator))
        {
            let right = self.expression(rank + 1, depth)?;
            left = match operator {
                '+' => left + right,
                '-' => left - right,
                '*' => left * right,
                _ if right == 0.0 => return Err("division by zero".into()),
                _ => left / right,
            };
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<f64, String> {
        if depth > MAX_DEPTH {
            Err(format!("the input is nested more than {MAX_DEPTH} deep"))
        } else if self.eat('-') {
            self.operand(depth + 1).map(|value| -value)
        } else if self.eat('+') {
            self.operand(depth + 1)
        } else if self.eat('(') {
            let value = self.expression(0, depth + 1)?;
            if self.eat(')') { Ok(value) } else { Err("missing `)`".into()) }
        } else {
            let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
            let number = self.rest[..self.rest.len() - rest.len()].parse();
            let value = number.map_err(|_| format!("expected a number at {:?}", self.rest))?;
            self.rest = rest;
            Ok(value)
        }
    }
}
