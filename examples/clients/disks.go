// When will each disk be full? Also saves a table and a plot. Usage: disks URL FILE FOLDER
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	regline "example.com/regline/client"
)

func must[T any](value T, _ *http.Response, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// The client leaves a reply in a temporary file, which is the caller's to remove.
func save(reply *os.File, name string) {
	defer os.Remove(reply.Name())
	defer reply.Close()
	content, err := io.ReadAll(reply)
	if err == nil {
		err = os.WriteFile(filepath.Join(os.Args[3], name), content, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	config := regline.NewConfiguration()
	config.Servers = regline.ServerConfigurations{{URL: os.Args[1]}}
	config.HTTPClient = &http.Client{Timeout: time.Minute}
	client, ctx := regline.NewAPIClient(config), context.Background()
	content, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	file := string(content)

	sample := must(client.FilesAPI.SampleCsv(ctx).Body(file).X("time").Y("used").Groups("host").Missing("drop").Execute())
	request := regline.ForecastRequest{
		X: sample.X, Y: sample.Y, Groups: sample.Groups, TimeUnit: sample.TimeUnit, Missing: sample.Missing,
		AtY: []float64{90},
	}
	for _, disk := range must(client.FitAPI.Forecast(ctx).ForecastRequest(request).Execute()).Series {
		for _, full := range disk.Reaches {
			when := "never"
			if full.Time.Get() != nil {
				when = full.GetTime()
			}
			fmt.Println(disk.GetKey(), when)
		}
	}

	table := must(client.FilesAPI.TableFits(ctx).Body(file).X("time").Y("used").Missing("drop").AtY([]float64{80, 90}).Execute())
	save(table, "fits")

	rows := regline.FitRequest{X: sample.X, Y: sample.Y, TimeUnit: sample.TimeUnit, Missing: sample.Missing}
	save(must(client.FilesAPI.Plot(ctx).FitRequest(rows).Format("png").Execute()), "plot.png")
}
