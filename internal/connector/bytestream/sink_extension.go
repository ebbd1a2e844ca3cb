package bytestream

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

// The extensions that promise what no sink writes. Any other that names no format is only a name.
const (
	foreignFormats = ".xlsx .xlsm .xlsb .xls .ods .numbers .docx .doc .odt .rtf .pdf " +
		".parquet .parq .pq .avro .orc .arrow .arrows .feather .ipc .lance .h5 .hdf .hdf5 .nc .npy .npz .mat " +
		".pkl .pickle .rds .rdata .rda .sav .dta .sas7bdat .xpt .tfrecord .pb .protobuf .msgpack .bson .cbor .ion " +
		".xml .html .htm .xhtml .yaml .yml .toml .geojson .kml .gpx .shp .gpkg .svg .png .jpg .jpeg .gif " +
		".db .db3 .sqlite .sqlite3 .duckdb .ddb .mdb .accdb .dbf"
	// A .gz or a .zst is foreign only inside another.
	foreignPackings = ".zip .7z .rar .tar .tgz .tbz .tbz2 .txz .tzst .bz .bz2 .bzip2 .xz .lzma .lz .lz4 .lzo .br " +
		".sz .snappy .z .zlib .deflate .gzip .zstd .gz .zst"
)

// ExtensionOf returns a file's extension in lower case, or the one before it if the file is to be compressed.
func ExtensionOf(path string) string {
	name := strings.ToLower(path)
	if last := filepath.Ext(name); last == ".gz" || last == ".zst" {
		name = strings.TrimSuffix(name, last)
	}
	return filepath.Ext(name)
}

// checkExtension refuses a file whose name would belie what is in it. The option format may overrule an
// extension that names a format, but it cannot make an archive.
func checkExtension(e connector.Endpoint, path string, hasFormat bool) error {
	extension := ExtensionOf(path)
	switch {
	case slices.Contains(strings.Fields(foreignPackings), extension):
		return diag.Errorf(e.Pos, "cannot write to %s: %s is not a format of compression that streamsql writes", diag.Quote(e.URI), extension).
			WithHint("end the name in one .gz or .zst; the option format chooses only how the rows are spelled")
	case !hasFormat && slices.Contains(strings.Fields(foreignFormats), extension):
		return diag.Errorf(e.Pos, "cannot write to %s: %s is not a format that streamsql writes", diag.Quote(e.URI), extension).
			WithHint("name a .csv, .tsv or .jsonl file, or set the option format to write one of those under this name")
	}
	return nil
}

// CheckRejects refuses a file for rejected rows whose name promises a format that no sink writes.
func CheckRejects(w *connector.Writable) error {
	if fault := checkExtension(w.Endpoint, w.Path, false); fault != nil {
		return diag.At(w.Pos, fault).WithHint("rejected rows have the format jsonl, so name a .jsonl file")
	}
	return nil
}
