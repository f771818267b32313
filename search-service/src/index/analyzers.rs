//! Dossier's words and trigrams, as tantivy tokenizers.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::text::{Words, trigrams};

/// A tokenizer's tokens. They are reused from text to text, so that none is allocated.
#[derive(Clone, Default)]
struct Tokens {
    buffer: Vec<Token>,
    length: usize,
}

impl Tokens {
    fn push(&mut self, position: usize) -> &mut String {
        if self.length == self.buffer.len() {
            self.buffer.push(Token::default());
        }
        let token = &mut self.buffer[self.length];
        self.length += 1;
        token.position = position;
        token.text.clear();
        &mut token.text
    }

    fn drain(&mut self) -> Stream<'_> {
        let length = std::mem::take(&mut self.length);
        Stream { tokens: &mut self.buffer[..length], passed: 0 }
    }
}

pub struct Stream<'a> {
    tokens: &'a mut [Token],
    passed: usize,
}

impl TokenStream for Stream<'_> {
    fn advance(&mut self) -> bool {
        self.passed += 1;
        self.passed <= self.tokens.len()
    }

    fn token(&self) -> &Token {
        &self.tokens[self.passed - 1]
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.tokens[self.passed - 1]
    }
}

#[derive(Clone, Default)]
pub struct WordAnalyzer {
    words: Words,
    tokens: Tokens,
}

impl Tokenizer for WordAnalyzer {
    type TokenStream<'a> = Stream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Stream<'a> {
        self.words.each(text, |word| self.tokens.push(word.position).push_str(word.term));
        self.tokens.drain()
    }
}

#[derive(Clone, Default)]
pub struct TrigramAnalyzer {
    tokens: Tokens,
}

impl Tokenizer for TrigramAnalyzer {
    type TokenStream<'a> = Stream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Stream<'a> {
        trigrams(text, |gram| self.tokens.push(0).extend(gram));
        self.tokens.drain()
    }
}
