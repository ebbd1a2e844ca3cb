import com.sun.management.GarbageCollectionNotificationInfo;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import javax.management.NotificationEmitter;
import javax.management.openmbean.CompositeData;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Runs Flink SQL scripts, one after another, on a cluster inside this process, until standard input ends.
 *
 * <p>A request is a line of four fields with tabs between them: the script's path, the parallelism, the
 * milliseconds after which to abandon the job, and a path for the changes of the script's last statement.
 * If that is empty, they are discarded.
 *
 * <p>The reply is a line: "done" with the wall time and CPU time in nanoseconds and the peak heap in
 * bytes, or "abandoned", or "failed" with the cause.
 */
public final class FlinkRunner {
    private static final String LOOPBACK = "127.0.0.1";

    /** If it is set, state is in RocksDB, which has so much memory. */
    private static final String ROCKSDB_MEMORY = System.getProperty("rocksdb.memory");

    private static final Map<String, String> CLUSTER_SETTINGS = Map.of(
            "rest.address", LOOPBACK,
            "rest.bind-address", LOOPBACK,
            "rest.bind-port", "0",
            "jobmanager.rpc.address", LOOPBACK,
            "jobmanager.bind-host", LOOPBACK,
            "taskmanager.host", LOOPBACK,
            "taskmanager.bind-host", LOOPBACK,
            "taskmanager.memory.managed.size", ROCKSDB_MEMORY == null ? "512m" : ROCKSDB_MEMORY);

    private static final Map<String, String> JOB_SETTINGS = Map.of(
            "state.backend.type", ROCKSDB_MEMORY == null ? "hashmap" : "rocksdb",
            "pipeline.object-reuse", "true",
            "table.exec.mini-batch.enabled", "true",
            "table.exec.mini-batch.allow-latency", "2s",
            "table.exec.mini-batch.size", "50000",
            "table.local-time-zone", "UTC");

    private static final List<String> changes = Collections.synchronizedList(new ArrayList<>());

    /** The most heap that a collection has left in use. The heap's own size says more of the collector than of Flink. */
    private static final AtomicLong peakHeap = new AtomicLong();

    public static void main(String[] args) throws Exception {
        watchCollections();
        MiniClusterConfiguration configuration = new MiniClusterConfiguration.Builder()
                .setConfiguration(Configuration.fromMap(CLUSTER_SETTINGS))
                .setCommonBindAddress(LOOPBACK)
                .setNumSlotsPerTaskManager(2)
                .build();
        try (MiniCluster cluster = new MiniCluster(configuration)) {
            cluster.start();
            BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String request; (request = requests.readLine()) != null; ) {
                System.out.println(serve(cluster, request.split("\t", -1)));
            }
        }
    }

    private static String serve(MiniCluster cluster, String[] request) {
        try {
            String script = Files.readString(Path.of(request[0]));
            boolean keepsChanges = !request[3].isEmpty();
            changes.clear();
            String reply = run(cluster, plan(script, Integer.parseInt(request[1]), keepsChanges), Long.parseLong(request[2]));
            if (keepsChanges) {
                Files.write(Path.of(request[3]), changes);
            }
            return reply;
        } catch (Exception failure) {
            StringJoiner causes = new StringJoiner(": ", "failed ", "");
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                causes.add(cause.toString().lines().findFirst().orElse(""));
            }
            return causes.toString();
        }
    }

    private static StreamExecutionEnvironment plan(String script, int parallelism, boolean keepsChanges) {
        StreamExecutionEnvironment job = new StreamExecutionEnvironment(Configuration.fromMap(JOB_SETTINGS));
        job.setParallelism(parallelism);
        StreamTableEnvironment tables = StreamTableEnvironment.create(job);
        String[] statements = script.split(";");
        for (int i = 0; i < statements.length - 1; i++) {
            tables.executeSql(statements[i]);
        }
        Table query = tables.sqlQuery(statements[statements.length - 1]);
        if (keepsChanges) {
            tables.toChangelogStream(query).map(row -> changes.add(spell(row))).sinkTo(new DiscardingSink<>());
        } else {
            tables.createStatementSet().addInsert(TableDescriptor.forConnector("blackhole").build(), query).attachAsDataStream();
        }
        return job;
    }

    /** Spells a change as a CSV line that starts with + or -. NEXMark's text never needs quotes. */
    private static String spell(Row row) {
        StringJoiner line = new StringJoiner(",");
        line.add(row.getKind() == RowKind.INSERT || row.getKind() == RowKind.UPDATE_AFTER ? "+" : "-");
        for (int i = 0; i < row.getArity(); i++) {
            Object value = row.getField(i);
            if (value instanceof LocalDateTime time) {
                line.add(DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time));
            } else {
                line.add(value == null ? "" : value.toString());
            }
        }
        return line.toString();
    }

    private static String run(MiniCluster cluster, StreamExecutionEnvironment job, long limitMillis) throws Exception {
        var graph = job.getStreamGraph().getJobGraph();
        System.gc(); // No job pays for the garbage of the last.
        peakHeap.set(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
        long cpuBefore = cpuNanos();
        JobID id = cluster.submitJob(graph).get().getJobID();
        CompletableFuture<JobResult> result = cluster.requestJobResult(id);
        try {
            result.get(limitMillis, TimeUnit.MILLISECONDS).toJobExecutionResult(FlinkRunner.class.getClassLoader());
        } catch (TimeoutException late) {
            cluster.cancelJob(id); // This fails, harmlessly, if the job has just ended.
            result.get();
            return "abandoned";
        }
        long cpu = cpuNanos() - cpuBefore;
        return "done " + wallNanos(cluster, id) + " " + cpu + " " + peakHeap.get();
    }

    /** The time from when the first task ran to when the last ended. It leaves out planning and deployment. */
    private static long wallNanos(MiniCluster cluster, JobID id) throws Exception {
        long start = Long.MAX_VALUE;
        long end = 0;
        for (AccessExecutionVertex task : cluster.getArchivedExecutionGraph(id).get().getAllExecutionVertices()) {
            start = Math.min(start, task.getStateTimestamp(ExecutionState.RUNNING));
            end = Math.max(end, task.getStateTimestamp(ExecutionState.FINISHED));
        }
        return TimeUnit.MILLISECONDS.toNanos(end - start);
    }

    private static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    private static void watchCollections() {
        List<String> heapPools = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP).map(MemoryPoolMXBean::getName).toList();
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((notice, unused) -> {
                var collection = GarbageCollectionNotificationInfo.from((CompositeData) notice.getUserData());
                if (!collection.getGcCause().equals("System.gc()")) {
                    Map<String, MemoryUsage> after = collection.getGcInfo().getMemoryUsageAfterGc();
                    peakHeap.accumulateAndGet(heapPools.stream().mapToLong(pool -> after.get(pool).getUsed()).sum(), Math::max);
                }
            }, null, null);
        }
    }
}
