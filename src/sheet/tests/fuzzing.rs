//! Mutated files, with a seed. `FUZZ_ROUNDS` sets how many.

use fastrand::Rng;

use super::{Row, rows};
use crate::sheet::{CsvWriter, read};

const SEEDS: [&str; 3] = [
    "title\nid,labels,Price,added,sku\na.jpg,red|sale,\"1,234.50\",25/12/2024 1:05 PM,00123\nb,,($5.25),12.03.2024,4e+2\n",
    "\u{feff}id;metadata;metadata.X;n\r\na;\"{\"\"k\"\": [1]}\";'=1;12,5\r\n\"b\nc\";;WAHR;８０\r\n",
    "{\"id\": 7, \"labels\": [\"a\"], \"metadata\": {\"k\": null}}\n{\"id\": \"b\", \"labels\": \"a|b\", \"x\": 1.5}\n",
];
const PIECES: [&str; 22] = [
    "\"", "\"\"", ",", ";", "\t", "\n", "\r", " ", ".", "-", "−", "/", "'", "€", "E+12", "e", "0", "000", "９", "[",
    "{", "id",
];

#[test]
fn any_file_is_refused_or_gives_rows_that_survive_an_export() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(5000, |rounds| rounds.parse().unwrap());
    let mut accepted = 0;
    for round in 0..rounds {
        let mut random = Rng::with_seed(round);
        let mut file = random.choice(SEEDS).unwrap().as_bytes().to_vec();
        for _ in 0..random.u8(1..5) {
            let at = random.usize(..file.len());
            let end = file.len().min(at + random.usize(..3));
            file.splice(at..end, random.choice(PIECES).unwrap().bytes());
        }
        let Ok(sheet) = read(&file) else { continue };
        let found: Vec<Row> = sheet.rows.into_iter().map(|(_, row)| row).collect();
        let keys = found.iter().flat_map(|row| row.metadata.keys().cloned()).collect();
        let mut writer = CsvWriter::new(&keys, true, Vec::new()).unwrap();
        found.iter().for_each(|row| writer.write(row).unwrap());
        assert_eq!(rows(writer.finish().unwrap()), found, "round {round}");
        accepted += 1;
    }
    assert!(accepted > rounds / 10);
}
