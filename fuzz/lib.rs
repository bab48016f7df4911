//! What the targets for stored formats share.

use nestwise_kb::{Archive, Knowledge, Query, Strategy};

/// Repairs the checksum of each record, which a mutated input could otherwise never get past.
pub fn with_valid_checksums(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    let mut rest = &mut bytes[..];
    while let Some((header, after)) = rest.split_first_chunk_mut::<32>() {
        let length = u64::from_le_bytes(header[8..16].try_into().unwrap()).min(after.len() as u64);
        let (payload, after) = after.split_at_mut(length as usize);
        header[8..16].copy_from_slice(&length.to_le_bytes());
        header[16..].copy_from_slice(&blake3::hash(payload).as_bytes()[..16]);
        rest = after;
    }
    bytes
}

/// Whatever was accepted must be safe to choose recipes from.
pub fn consult(archive: Archive) {
    let instances = archive.instances();
    let knowledge = Knowledge::from_archives(&[archive]);
    for instance in instances.iter().take(2) {
        let query = Query::new(instance.subject.nest ^ 1, instance.subject.features.clone(), 2, 1);
        for strategy in [Strategy::Learned, Strategy::Iblo] {
            knowledge.candidates(&query, strategy, 0);
        }
    }
}
