// A fit, a prediction from its model, and a problem. Usage: fit URL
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
	times := column(1790000000, 1790000010, 1790000020, 1790000030)

	sample := regline.FitRequest{X: times, Y: column(1, 2, 4, 5)}
	line, _, err := client.FitAPI.Fit(ctx).FitRequest(sample).Execute()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(line.Coefficients.Slope.Estimate)

	question := regline.PredictRequest{Model: line.Model, X: []float64{1790000040}}
	later, _, err := client.ModelsAPI.Predict(ctx).PredictRequest(question).Execute()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(later.Predicted[0])

	sample = regline.FitRequest{X: column(1, 1), Y: column(1, 2)}
	_, _, err = client.FitAPI.Fit(ctx).FitRequest(sample).Execute()
	fmt.Println(err.(*regline.GenericOpenAPIError).Model().(regline.Problem).Code)
}
