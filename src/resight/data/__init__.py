"""From a user's files to the annotation table, and from its rows to `Annotation`s. Every journey starts here.

`reading.read_data` takes a table, another tool's export, a folder of photos or one photo through these steps:

1. **List.** `formats/` recognises the format and gives a `Listing`: the file's cells as text, and a guess at which of
   them make resight's columns. CSV files and workbooks are opened by `sheets` and `workbooks`, and data frames
   by `frames`.
2. **Find the photos**, though their paths may come from another computer (`paths`).
3. **Choose the columns.** The photos' XMP tags add some (`tags`), `--column` overrules the guesses (`columns`),
   `--stations` says which station took each photo (`stations`, `deployments`), and `--boxes` adds a detector's boxes.
4. **Select rows** by their cells, with `--where` (`selection`).
5. **Parse** each row (`rows`), cell by cell (`cells`, `times`, `viewpoints`). This opens and checks its photo.
6. **Check whole columns** for wrong units (`units`), and take dates from file names (`name_dates`).
7. **Select a period**, as with `--where year=2024`, now that the times are known (`selection`).
8. **Build the table** from the sound rows (`table`), and note what was taken for unknown (`cell_notes`).
   Empty frames and the like go into a table of their own (`set_aside`).

The result is a `Dataset`. Its `table` has a row for each animal in each photo, and its `annotations` has the same rows
as `Annotation`s (`annotation`), which is all that the later layers see of a photo. Reading does not stop at a bad row.
The dataset carries every fault and note (`faults`), and `Dataset.report_or_raise` reports them together.

There are two shorter ways in: `rows.read_row` for a single row, as in `verify` or a request, and
`table.annotations_of` for a data frame that a caller has made.

Photos are checked and decoded by `photos`, with `exif`, `jpeg`, `raw` and `depth` for what Pillow misses.
`turning` and `jpeg_rows` let it keep only the part of a large photo that a box needs.
`photo_cache` remembers each check, and `in_memory` turns arrays and PIL images into photos.

The other modules serve the later layers. `pairs` reads pair files. `encounters` says which photos are one sighting.
`suspicions` finds names and dates that are probably wrong. `codes` and `places` compare rows. `herd/` draws the
synthetic animals of the demo and the tests.
"""
