package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	regline "example.com/regline/client"
)

func must[T any](value T, _ *http.Response, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	config := regline.NewConfiguration()
	config.Servers = regline.ServerConfigurations{{URL: os.Args[1]}}
	client, ctx := regline.NewAPIClient(config), context.Background()
	content, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	file := string(content)

	sample := must(client.FilesAPI.SampleCsv(ctx).Body(file).X("time").Y("used").Groups("host").Execute())
	request := regline.GroupsRequest{X: sample.X, Y: sample.Y, Groups: sample.Groups, TimeUnit: sample.TimeUnit, AtY: []float64{90}}
	for _, group := range must(client.FitAPI.FitGroups(ctx).GroupsRequest(request).Execute()).Groups {
		fmt.Println(group.Key, group.Fit.Get().Calibration.Get().Estimates[0].GetTime()[:10])
	}

	table := must(client.FilesAPI.TableFits(ctx).Body(file).X("time").Y("used").Groups("host").Execute())
	io.CopyN(os.Stdout, table, 7)
	fmt.Println()

	image := must(client.FilesAPI.Plot(ctx).FitRequest(regline.FitRequest{X: sample.X, Y: sample.Y}).Execute())
	io.CopyN(os.Stdout, image, 5)
}
