// A risk, an upload, fits, predictions and a job through the generated Java client.
//
//     make clients && java -cp "clients/java/classes:clients/java/lib/*" examples/JavaClient.java [http://localhost:8000]

import java.net.URI;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import org.openapitools.client.ApiClient;
import org.openapitools.client.api.*;
import org.openapitools.client.model.*;

public class JavaClient {
  public static void main(String[] arguments) throws Exception {
    var url = arguments.length > 0 ? arguments[0] : "http://localhost:8000";
    var key = System.getenv("MTBAYES_KEY");
    Consumer<HttpRequest.Builder> authorize = request -> {
      if (key != null) request.header("Authorization", "Bearer " + key);
    };
    var client = new ApiClient().setRequestInterceptor(authorize);
    client.updateBaseUri(url);

    var task = new TaskSpecification().snr(2.0).alpha(1.0).eta(0.1);
    var specification = new Specification().addTasksItem(task).dimension(200L);
    var risk = new TheoryApi(client).bayesRisk(specification);
    System.out.printf(Locale.ROOT, "risk: %.4f%n", risk.getTasks().get(0).getRisk());

    var classifiers = new ClassifiersApi(client);
    for (var classes : List.of(List.of("no", "yes"), List.of("0", "1"), List.of("-1", "2"), List.of("007", "true"))) {
      var text = new StringBuilder("x,y,label\n");
      for (int row = 0; row < 20; row++) text.append((row % 2 * 4 + row / 20.0) + "," + row % 3 + "," + classes.get(row % 2) + "\n");
      // The generator's `native` library would send a file's name in place of its bytes.
      var upload = HttpRequest.newBuilder(URI.create(url + "/datasets")).POST(BodyPublishers.ofString(text.toString()));
      authorize.accept(upload);
      var uploaded = client.getHttpClient().send(upload.build(), BodyHandlers.ofString());
      var dataset = client.getObjectMapper().readValue(uploaded.body(), DatasetReply.class);
      var fit = classifiers.fitSupervised(new FitRequest().datasetId(dataset.getDatasetId()));
      var rows = new PredictRequest().modelId(fit.getModelId()).features(List.of(List.of(0.5, 1.0), List.of(4.5, 1.0)));
      System.out.println("labels: " + client.getObjectMapper().writeValueAsString(classifiers.predict(rows).getLabels()));
    }

    var jobs = new JobsApi(client);
    var simulation = new SimulateJob().operation(SimulateJob.OperationEnum.SIMULATE).request(new SimulateRequest().specification(specification).trials(5L));
    var job = jobs.submitJob(new JobRequest(simulation));
    while (job.getStatus() == JobReply.StatusEnum.QUEUED || job.getStatus() == JobReply.StatusEnum.RUNNING) {
      Thread.sleep(100);
      job = jobs.getJob(job.getJobId());
    }
    System.out.println("job: " + job.getStatus());
  }
}
