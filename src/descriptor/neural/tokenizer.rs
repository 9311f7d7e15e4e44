//! Text to the fixed number of token ids that SigLIP reads.

use tokenizers::{EncodeOptions, Override};

use super::checkpoint::{Checkpoint, SENTENCEPIECE, TOKENIZER};
use super::error::ModelError;
use super::sentencepiece;

/// Ends a text, and pads it.
const END: &str = "</s>";
/// Far more than any token spans, so that cutting a text before it is tokenized loses nothing that would have fitted.
const BYTES_PER_TOKEN: usize = 128;

pub struct Tokenizer {
    pieces: tokenizers::Tokenizer,
    end: u32,
    length: usize,
}

impl Tokenizer {
    pub fn load(checkpoint: &Checkpoint, length: usize, vocabulary: usize) -> Result<Self, ModelError> {
        let is_sentencepiece = checkpoint.has_instead(SENTENCEPIECE, TOKENIZER);
        checkpoint.parse(if is_sentencepiece { SENTENCEPIECE } else { TOKENIZER }, |bytes| {
            let pieces = if is_sentencepiece { sentencepiece::read(bytes) } else { tokenizers::from_bytes(bytes) }?;
            if pieces.get_vocab(true).any(|(_, id)| id as usize >= vocabulary) {
                return Err(format!("it has more than the model's {vocabulary} tokens").into());
            }
            if pieces.token_to_id("<eos>").is_some() {
                return Err("it is that of SigLIP 2, which is not supported".into());
            }
            let end = pieces.token_to_id(END).ok_or("it has no </s> token")?;
            Ok(Self { pieces, end, length })
        })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>, ModelError> {
        let text = text.trim_start();
        let text = &text[..text.floor_char_boundary(self.length * BYTES_PER_TOKEN)];
        let options = EncodeOptions::no_specials().with_padding(Override::Off).with_truncation(Override::Off);
        let encodings = self.pieces.encode(text, &options).wait().map_err(|cause| ModelError::Tokenize { cause })?;
        let mut ids = encodings[0].ids().to_vec();
        ids.truncate(self.length - 1);
        ids.resize(self.length, self.end);
        Ok(ids)
    }
}
