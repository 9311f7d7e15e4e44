//! Text to the fixed number of token ids that SigLIP reads.

use kitoken::{Definition, Kitoken};

use super::checkpoint::{Checkpoint, TOKENIZER};
use super::error::ModelError;

/// Ends a text, and pads it.
const END: &[u8] = b"</s>";
/// Far more than any token spans, so that cutting a text before it is tokenized loses nothing that would have fitted.
const BYTES_PER_TOKEN: usize = 128;

pub struct Tokenizer {
    pieces: Kitoken,
    end: u32,
    length: usize,
}

impl Tokenizer {
    pub fn load(checkpoint: &Checkpoint, length: usize, vocabulary: usize) -> Result<Self, ModelError> {
        checkpoint.parse(TOKENIZER, |bytes| {
            let definition = Definition::from_tokenizers_slice(bytes)?;
            let specials = &definition.specials;
            let end = specials.iter().find(|token| token.bytes == END).ok_or("it has no </s> token")?.id;
            let mut ids = definition.model.vocab().iter().map(|token| token.id).chain(specials.iter().map(|s| s.id));
            if ids.any(|id| id as usize >= vocabulary) {
                return Err(format!("it has more than the model's {vocabulary} tokens").into());
            }
            Ok(Self { pieces: Kitoken::from_definition(definition)?, end, length })
        })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>, ModelError> {
        let text = text.trim_start();
        let text = &text[..text.floor_char_boundary(self.length * BYTES_PER_TOKEN)];
        let mut ids = self.pieces.encode(text, false).map_err(|cause| ModelError::Tokenize { cause: cause.into() })?;
        ids.truncate(self.length - 1);
        ids.resize(self.length, self.end);
        Ok(ids)
    }
}
