// Pauses and samples are the moments at which a user counter is seen. The time between two such
// moments is selected if the counter is non-zero at the later one. A pause is selected whole or
// not at all. What is known only for a whole interval is shared out by time.
#include "report/ledger.h"

#include "report/totals.h"

struct thread_books {
    struct thread_record last, selected;
    int64_t last_ns;
};

struct ledger {
    const struct filter *filter;
    struct span window;
    int64_t interval_ns, opened_ns;
    int64_t decided_ns; // the spans are complete up to here
    int64_t seen_ns;    // the latest sample
    bool counter_on, needs_baseline;

    int64_t released_ns; // the end of the latest pause
    struct stretch stretch;
    int64_t allocated_before_pauses; // selected or not
    struct totals from_pauses, since_sample, used_since_sample;

    int64_t sampled_ns;
    struct totals last, from_samples;
    struct map threads;
};

static bool narrowed(const struct ledger *ledger)
{
    return filter_narrows_time(ledger->filter);
}

// Whether the process's own peaks and final totals are those of the selected time.
static bool is_whole(const struct process *process)
{
    return !narrowed(process->ledger) && process->record.continued != true;
}

void ledger_open(struct process *process, const struct filter *filter, struct span window,
                 int64_t now_ns, int64_t interval_ns)
{
    struct ledger *ledger = process->ledger = xcalloc(1, sizeof *ledger);

    ledger->filter = filter;
    ledger->window = window;
    ledger->interval_ns = interval_ns;
    ledger->opened_ns = ledger->decided_ns = ledger->seen_ns = now_ns;
    ledger->released_ns = ledger->sampled_ns = now_ns;
    ledger->counter_on = !filter->by_counter;
    ledger->needs_baseline = process->record.continued == true;
    totals_clear(&ledger->from_pauses);
    ledger->since_sample = ledger->last = ledger->from_samples = ledger->from_pauses;
    process->totals = ledger->used_since_sample = ledger->from_pauses;
    process->peak_rss_bytes = process->ended = process->exit_status = process->signal = UNKNOWN;
    process->unfinished = (struct pause_in_progress){UNKNOWN, UNKNOWN, UNKNOWN};
    if (!narrowed(ledger))
        *LIST_ADD(process->spans) = (struct span){now_ns, now_ns};
}

static struct span overlap(struct span a, struct span b)
{
    return (struct span){MAX(a.start_ns, b.start_ns), MIN(a.end_ns, b.end_ns)};
}

static int64_t length(struct span span)
{
    return span.end_ns > span.start_ns ? span.end_ns - span.start_ns : 0;
}

int64_t process_selected_ns(const struct process *process, struct span span)
{
    const struct ledger *ledger = process->ledger;
    int64_t selected = 0;

    if (ledger && ledger->counter_on)
        selected = length(
            overlap(overlap(span, ledger->window), (struct span){ledger->decided_ns, INT64_MAX}));
    for (size_t i = process->spans.count; i-- && process->spans.items[i].end_ns > span.start_ns;)
        selected += length(overlap(span, process->spans.items[i]));
    return selected;
}

struct stretch process_last_stretch(const struct process *process)
{
    return process->ledger->stretch;
}

bool ledger_selects(const struct process *process, int64_t at_ns)
{
    const struct ledger *ledger = process->ledger;

    if (at_ns < ledger->decided_ns && ledger->filter->by_counter)
        return process_selected_ns(process, (struct span){at_ns, at_ns + 1});
    return ledger->counter_on && at_ns >= ledger->window.start_ns && at_ns <= ledger->window.end_ns;
}

static double selected_share(struct process *process, struct span span)
{
    if (!narrowed(process->ledger))
        return 1;
    if (!length(span))
        return ledger_selects(process, span.end_ns);

    double share = (double)process_selected_ns(process, span) / length(span);
    process->prorated |= share > 0 && share < 1;
    return share;
}

static void select_span(struct process *process, struct span span)
{
    for (; process->spans.count; process->spans.count--) {
        struct span last = process->spans.items[process->spans.count - 1];
        if (last.end_ns < span.start_ns)
            break;
        span = (struct span){MIN(last.start_ns, span.start_ns), MAX(last.end_ns, span.end_ns)};
    }
    *LIST_ADD(process->spans) = span;
}

static void advance(struct process *process, int64_t to_ns, const int64_t *counters)
{
    struct ledger *ledger = process->ledger;
    struct span span = overlap((struct span){ledger->decided_ns, to_ns}, ledger->window);

    if (ledger->filter->by_counter && counters && known(counters[ledger->filter->counter]))
        ledger->counter_on = counters[ledger->filter->counter] != 0;
    if (ledger->counter_on && length(span))
        select_span(process, span);
    raise_to(&ledger->decided_ns, to_ns);
}

static void add_allocation(struct process *process, int64_t bytes, int64_t until_ns)
{
    struct ledger *ledger = process->ledger;
    struct span stretch = {ledger->released_ns, until_ns};

    ledger->stretch =
        (struct stretch){process_selected_ns(process, stretch), selected_share(process, stretch)};
    accumulate(&ledger->from_pauses.allocated_bytes, scale(bytes, ledger->stretch.share));
    accumulate(&ledger->allocated_before_pauses, bytes);
}

// Adds the part of `usage`, over `span`, that the latest sample cannot have seen.
static void add_unsampled(struct ledger *ledger, const struct usage *usage, struct span span,
                          double share, bool is_mutator)
{
    struct totals *sum = &ledger->used_since_sample;
    int64_t unseen_ns = length(overlap(span, (struct span){ledger->sampled_ns, INT64_MAX}));

    if (!unseen_ns)
        return;
    share *= (double)unseen_ns / length(span);
    accumulate(&sum->cpu_ns, scale(usage->cpu_ns, share));
    accumulate(&sum->mutator_cpu_ns, is_mutator ? scale(usage->cpu_ns, share) : UNKNOWN);
    accumulate(&sum->state_ns[STATE_RUNNING], scale(usage->cpu_ns, share));
    accumulate(&sum->state_ns[STATE_RUNNABLE], scale(usage->runqueue_wait_ns, share));
    accumulate(&sum->switches, scale(usage->switches, share));
    accumulate(&sum->minor_faults, scale(usage->minor_faults, share));
    accumulate(&sum->major_faults, scale(usage->major_faults, share));
}

bool ledger_add_pause(struct process *process, const struct pause_record *pause, int64_t now_ns)
{
    struct ledger *ledger = process->ledger;
    // Times are rounded to microseconds, so a pause can seem to begin inside the one before.
    int64_t start_ns = MIN(MAX(now_ns, ledger->released_ns), RUN_HORIZON_NS);
    struct span span = {start_ns, start_ns + pause->duration_ns};

    advance(process, start_ns, pause->user_counters);
    add_allocation(process, pause->allocated_bytes, start_ns);
    add_unsampled(ledger, &pause->mutator, (struct span){ledger->released_ns, start_ns},
                  ledger->stretch.share, true);
    ledger->released_ns = span.end_ns;
    raise_to(&ledger->decided_ns, span.end_ns);
    process->unfinished.age_ns = UNKNOWN;
    if (ledger->stretch.share > 0)
        accumulate(&process->lost_pauses, pause->lost_before);
    if (!ledger->counter_on || span.end_ns <= ledger->window.start_ns ||
        start_ns > ledger->window.end_ns)
        return false;

    select_span(process, span);
    totals_add_pause(&ledger->from_pauses, pause);
    add_unsampled(ledger, &pause->gc, span, 1, false);
    *LIST_ADD(process->pauses) = (struct brief_pause){
        start_ns, pause->duration_ns, known(pause->kind) ? pause->kind : KIND_COUNT,
        known(pause->cause) ? pause->cause : CAUSE_COUNT};
    if (span.end_ns > ledger->sampled_ns)
        totals_add_pause(&ledger->since_sample, pause);
    return true;
}

// What samples and summaries have in common.
static bool add_totals(struct process *process, struct totals *totals, const struct stats *stats,
                       const struct pause_in_progress *pause, int64_t now_ns)
{
    struct ledger *ledger = process->ledger;
    struct totals *sum = &ledger->from_samples;

    // Whether a pause under way is selected is decided by its own record.
    advance(process, now_ns - MAX(0, pause->age_ns), &stats->by_id[STAT_USER_COUNTER]);
    raise_to(&ledger->seen_ns, now_ns);
    process->unfinished = *pause;

    double share = selected_share(process, (struct span){ledger->sampled_ns, now_ns});
    if (TAKE_VALUE(ledger->needs_baseline, false)) {
        share = 0;
        ledger->allocated_before_pauses = or_zero(totals->allocated_bytes);
    }
    totals_add_growth(sum, &ledger->last, totals, share);
    totals_clear(&ledger->since_sample);
    ledger->used_since_sample = ledger->since_sample;
    ledger->sampled_ns = now_ns;
    if (is_whole(process)) {
        sum->live_bytes = ledger->last.live_bytes;
        raise_to(&sum->max_pause_ns, totals->max_pause_ns);
        raise_to(&sum->peak_heap_bytes, totals->peak_heap_bytes);
        raise_to(&sum->peak_live_bytes, totals->peak_live_bytes);
    }

    bool selected = ledger_selects(process, now_ns);
    if (selected)
        raise_to(&sum->peak_heap_bytes, stats->by_id[STAT_HEAP]);
    *totals = *sum;
    return selected;
}

bool ledger_add_sample(struct process *process, struct sample_record *sample, int64_t now_ns)
{
    if (!add_totals(process, &sample->totals, &sample->stats, &sample->pause, now_ns))
        return false;
    raise_to(&process->peak_rss_bytes, sample->rss_bytes);
    return true;
}

bool ledger_add_summary(struct process *process, struct summary_record *summary, int64_t now_ns)
{
    process->has_summary = true;
    process->ended = summary->ended;
    process->exit_status = summary->exit_status;
    process->signal = summary->signal;
    if (is_whole(process))
        raise_to(&process->peak_rss_bytes, summary->peak_rss_bytes);
    return add_totals(process, &summary->totals, &summary->stats, &summary->pause, now_ns);
}

#define THREAD_COUNTERS (STATE_COUNT + 6)

static int64_t *thread_counter(struct thread_record *thread, int index)
{
    int64_t *const others[THREAD_COUNTERS - STATE_COUNT] = {
        &thread->mutator.cpu_ns, &thread->mutator.runqueue_wait_ns, &thread->mutator.switches,
        &thread->gc.cpu_ns,      &thread->gc.runqueue_wait_ns,      &thread->gc.switches,
    };

    return index < STATE_COUNT ? &thread->state_ns[index] : others[index - STATE_COUNT];
}

static struct thread_books *open_thread(struct process *process, struct thread_record *thread,
                                        int64_t now_ns)
{
    struct thread_books *books = xcalloc(1, sizeof *books);
    int64_t age_ns = 0;

    for (int state = 0; state < STATE_COUNT; state++)
        accumulate(&age_ns, thread->state_ns[state]);
    books->last.state = UNKNOWN;
    books->last_ns = MAX(now_ns - MAX(0, MIN(age_ns, RUN_HORIZON_NS)), process->ledger->opened_ns);
    // Its totals hold time from earlier files.
    if (process->record.continued == true && age_ns > now_ns - books->last_ns)
        books->last = *thread;
    map_put(&process->ledger->threads, &thread->tid, sizeof thread->tid, books);
    return books;
}

bool ledger_add_thread(struct process *process, struct thread_record *thread, int64_t now_ns)
{
    struct ledger *ledger = process->ledger;
    struct thread_books *books = map_get(&ledger->threads, &thread->tid, sizeof thread->tid)
                                     ?: open_thread(process, thread, now_ns);
    // It can have run only in the last interval. Until then it stayed in the state last seen.
    bool idled = known(books->last.state) && ledger->interval_ns > 0;
    struct span idle = {books->last_ns,
                        MAX(books->last_ns, idled ? now_ns - ledger->interval_ns : UNKNOWN)};
    double idle_share = length(idle) ? selected_share(process, idle) : 0;
    double share = selected_share(process, (struct span){idle.end_ns, now_ns});
    struct thread_record before = books->last;

    books->last = *thread;
    books->last_ns = now_ns;
    for (int i = 0; i < THREAD_COUNTERS; i++) {
        int64_t *value = thread_counter(thread, i), *sum = thread_counter(&books->selected, i);
        if (!known(*value))
            continue;
        int64_t growth = *value - or_zero(*thread_counter(&before, i));
        int64_t idle_ns = i == before.state ? MIN(growth, length(idle)) : 0;
        accumulate(sum, known_sum(scale(idle_ns, idle_share), scale(growth - idle_ns, share)));
        *value = *sum;
    }
    if (thread->exited == true)
        free(map_remove(&ledger->threads, &thread->tid, sizeof thread->tid));
    return share > 0 || idle_share > 0;
}

// Where there are pause records, nothing about pauses has to be shared out by time.
static void take_from_pauses(struct process *process)
{
    struct ledger *ledger = process->ledger;
    struct totals *totals = &process->totals;
    int64_t peak_heap_bytes = totals->peak_heap_bytes;
    int64_t tail = known_difference(ledger->last.allocated_bytes, ledger->allocated_before_pauses);

    if (tail > 0)
        add_allocation(process, tail, ledger->sampled_ns);
    totals_forget_pauses(totals);
    totals_merge(totals, &ledger->from_pauses, true);
    raise_to(&totals->peak_heap_bytes, peak_heap_bytes);
    totals->cpu_ns = known(totals->mutator_cpu_ns)
                         ? known_sum(totals->mutator_cpu_ns, or_zero(totals->gc_cpu_ns))
                         : totals->cpu_ns;
}

void ledger_close(struct process *process)
{
    struct ledger *ledger = process->ledger;
    struct totals *totals = &process->totals;

    if (!ledger)
        return;
    advance(process, ledger->seen_ns, NULL);
    if (known(process->unfinished.age_ns)) {
        struct span span = {ledger->seen_ns - MAX(0, process->unfinished.age_ns), ledger->seen_ns};
        raise_to(&span.start_ns, ledger->released_ns);
        process->unfinished.age_ns = process_selected_ns(process, span) ?: UNKNOWN;
    }

    // A collector that was killed leaves pauses after its last totals.
    *totals = ledger->from_samples;
    totals_add(totals, &ledger->used_since_sample);
    process->prorated |= ledger->used_since_sample.cpu_ns > 0;
    if (narrowed(ledger) && process_has_pauses(process)) {
        take_from_pauses(process);
    } else {
        totals_add(totals, &ledger->since_sample);
        if (known(ledger->since_sample.live_bytes))
            totals->live_bytes = ledger->since_sample.live_bytes;
        totals_merge(totals, &ledger->from_pauses, false);
        raise_to(&totals->allocated_bytes, ledger->from_pauses.allocated_bytes);
        if (process_has_pauses(process))
            raise_to(&process->lost_pauses,
                     known_difference(totals->pause_count, process->pauses.count));
    }
    if (narrowed(ledger) || !process->has_summary || !known(totals->observed_ns))
        totals->observed_ns =
            process_selected_ns(process, (struct span){ledger->opened_ns, ledger->decided_ns});
    process->short_totals = (process->incomplete && !process->only_allocation) ||
                            (process->lost_pauses && (narrowed(ledger) || !process->has_summary));
    map_clear(&ledger->threads, free);
    free(TAKE(process->ledger));
}
