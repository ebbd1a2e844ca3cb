package sqlbeam

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/streamsql/streamsql/beam/internal/message"
	"github.com/streamsql/streamsql/internal/host/govalue"
)

func init() {
	register.DoFn3x1[string, []byte, func(beam.EventTime, beam.T), error](&rowsFn{})
	register.Emitter2[beam.EventTime, beam.T]()
}

// rowsFn turns the parcels of a result into structs.
type rowsFn struct {
	Hosted hosted
	Type   beam.EncodedType

	fields *govalue.Struct
}

func (fn *rowsFn) Setup() (err error) {
	if err = fn.Hosted.setUp(); err == nil {
		fn.fields, err = govalue.Bind(fn.Type.T, fn.Hosted.stage.Result.Output)
	}
	return err
}

func (fn *rowsFn) ProcessElement(_ string, parcel []byte, emit func(beam.EventTime, beam.T)) error {
	job := fn.Hosted.job
	rows, err := job.Rows(parcel)
	if err != nil {
		return message.Mark(err)
	}
	for i, instant := range rows.Times {
		row := reflect.New(fn.Type.T).Elem()
		if err := fn.fields.Scan(row, rows.Columns, i); err != nil {
			return message.Mark(err)
		}
		for range rows.Weight(i) {
			emit(beam.EventTime(job.Time(fn.Hosted.stage, instant)), row.Interface())
		}
	}
	return nil
}
