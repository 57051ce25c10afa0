//! Java's default for "AES": each block by itself (ECB), padded as PKCS #5 says.

use aes::cipher::{BlockDecrypt, BlockEncrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256, Block};

const BLOCK: usize = 16;

pub(super) fn encrypt(plain: &[u8], key: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let padding = BLOCK - plain.len() % BLOCK;
    out.extend(plain);
    out.resize(plain.len() + padding, padding as u8);
    transform(out, key, true)
}

pub(super) fn decrypt(secret: &[u8], key: &[u8], out: &mut Vec<u8>) -> Option<()> {
    out.extend(secret);
    transform(out, key, false)?;
    let padding = *out.last().filter(|&&last| (1..=BLOCK).contains(&last.into()))?;
    let length = out.len().checked_sub(padding.into())?;
    (secret.len().is_multiple_of(BLOCK) && out.drain(length..).all(|byte| byte == padding))
        .then_some(())
}

fn transform(bytes: &mut [u8], key: &[u8], forward: bool) -> Option<()> {
    fn with<C>(bytes: &mut [u8], key: &[u8], forward: bool) -> Option<()>
    where
        C: KeyInit + BlockEncrypt<BlockSize = aes::cipher::consts::U16> + BlockDecrypt,
    {
        let cipher = C::new_from_slice(key).ok()?;
        for block in bytes.chunks_exact_mut(BLOCK).map(Block::from_mut_slice) {
            if forward { cipher.encrypt_block(block) } else { cipher.decrypt_block(block) }
        }
        Some(())
    }
    match key.len() {
        16 => with::<Aes128>(bytes, key, forward),
        24 => with::<Aes192>(bytes, key, forward),
        _ => with::<Aes256>(bytes, key, forward),
    }
}
