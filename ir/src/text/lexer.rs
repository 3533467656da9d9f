//! Splits assembly into words and quoted strings.

/// A word, or a string with its quotes.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

impl Token<'_> {
    /// The text between the quotes, without its escapes. `None` if it is no string, or has no end.
    pub fn string(self) -> Option<String> {
        let mut characters = self.text.strip_prefix('"')?.chars();
        let mut string = String::new();
        loop {
            match characters.next()? {
                '"' => return Some(string.replace("\r\n", "\n")),
                '\\' => string.push(characters.next()?),
                character => string.push(character),
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    rest: &'a str,
    line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.trim_start_matches('\u{feff}'), line: 1 }
    }

    /// Whether the operands have run out: the text ends, or another instruction starts.
    pub fn is_at_boundary(&self) -> bool {
        let mut ahead = self.clone();
        match ahead.next() {
            None => true,
            Some(token) if token.text.starts_with('%') => {
                ahead.next().is_some_and(|next| next.text == "=")
            }
            Some(token) => token
                .text
                .strip_prefix("Op")
                .is_some_and(|name| name.starts_with(char::is_uppercase)),
        }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count() as u32;
        self.rest = rest;
        taken
    }

    fn skip_blanks_and_comments(&mut self) {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            if !self.rest.starts_with(';') {
                return;
            }
            self.advance(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
    }

    fn string_length(&self) -> usize {
        let mut bytes = self.rest.bytes().enumerate().skip(1);
        while let Some((index, byte)) = bytes.next() {
            match byte {
                b'"' => return index + 1,
                b'\\' => drop(bytes.next()),
                _ => {}
            }
        }
        self.rest.len()
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_blanks_and_comments();
        let length = match self.rest.bytes().next()? {
            b'"' => self.string_length(),
            _ => self.rest.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(self.rest.len()),
        };
        let line = self.line;
        Some(Token { text: self.advance(length), line })
    }
}
