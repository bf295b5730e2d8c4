// A slope within groups, Deming's line, and a line on log10 of x. Usage: lines URL
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	regline "example.com/regline/client"
)

func must[T any](value T, _ *http.Response, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A column holds pointers, because nil is a missing value.
func column(values ...float64) (pointers []*float64) {
	for i := range values {
		pointers = append(pointers, &values[i])
	}
	return
}

func main() {
	config := regline.NewConfiguration()
	config.Servers = regline.ServerConfigurations{{URL: os.Args[1]}}
	config.HTTPClient = &http.Client{Timeout: time.Minute}
	client, ctx := regline.NewAPIClient(config), context.Background()

	scores := regline.GroupsRequest{X: column(1, 2, 3, 4, 5, 6), Y: column(80, 84, 86, 61, 62, 66)}
	scores.SetGroups([]string{"a", "a", "a", "b", "b", "b"})
	classes := must(client.FitAPI.FitGroups(ctx).GroupsRequest(scores).Execute())
	fmt.Println(classes.GetCommonSlope().Estimate)

	readings := regline.DemingRequest{X: column(4, 5, 7, 8, 11), Y: column(5, 4, 8, 7, 12)}
	readings.SetVarianceRatio(2)
	methods := must(client.FitAPI.FitDeming(ctx).DemingRequest(readings).Execute())
	fmt.Println(methods.Coefficients.Slope.Estimate)

	dilutions := regline.FitRequest{X: column(10, 100, 1000), Y: column(34.9, 31.5, 28.3)}
	dilutions.SetXTransform("log10")
	assay := must(client.FitAPI.Fit(ctx).FitRequest(dilutions).Execute())
	fmt.Println(assay.Coefficients.Slope.Estimate)
}
