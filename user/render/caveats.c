#include "render/caveats.h"

#include "record/fields.h"
#include "report/totals.h"

#include <inttypes.h>

static struct anchor make_anchor(const char *kind, const struct process *process, int64_t number)
{
    struct anchor anchor;

    snprintf(anchor.text, sizeof anchor.text, "%s-%zu-%" PRId64, kind, process->index, number);
    return anchor;
}

struct anchor process_anchor(const struct process *process)
{
    return make_anchor("process", process, process->pid);
}

struct anchor thread_anchor(const struct process *process, int64_t tid)
{
    return make_anchor("thread", process, tid);
}

struct anchor pause_anchor(const struct process *process, int64_t start_ns)
{
    return make_anchor("pause", process, start_ns);
}

struct cell process_cell(struct display *display, const struct process *process)
{
    return cell_text(process->label,
                     .link = display_text(display, "%s", process_anchor(process).text));
}

struct cell *fill_process_cells(struct cell *cells, const struct run *run,
                                const struct process *process)
{
    static struct anchor anchor;

    cells[0] = cell_count(process->pid);
    if (run->processes.count > 1) {
        anchor = process_anchor(process);
        cells[1] = cells[0];
        cells[2] = cell_text(process->label, .link = anchor.text);
    }
    return cells + PROCESS_COLUMN_COUNT;
}

struct cell choice_cell(const char *const *names, int64_t value)
{
    return cell_text(known(value) ? names[value] : NULL);
}

const char *describe_ending(const struct process *process, struct short_text *buffer)
{
    int64_t number = process->ended == ENDED_SIGNAL ? process->signal : process->exit_status;

    if (!known(process->ended) || !known(number))
        return choice_cell(ending_names, process->ended).text;
    snprintf(buffer->text, sizeof buffer->text, "%s %" PRId64, ending_names[process->ended],
             number);
    return buffer->text;
}

bool any_pauses_lost(const struct run *run)
{
    FOR_EACH_SELECTED (process, run)
        if (process->lost_pauses)
            return true;
    return false;
}

struct cell process_cell_if_many(struct display *display, const struct run *run,
                                 const struct process *process)
{
    return run->processes.count > 1 ? process_cell(display, process) : cell_text(NULL);
}

const char *describe_subject(const struct run *run, struct display *display)
{
    if (run->processes.count == 1)
        return run->processes.items[0]->label;
    if (run->header.command)
        return run->header.command;
    return display_text(display, "%zu processes on %s", run->processes.count,
                        run->header.host ?: "an unknown host");
}

void show_cut(struct display *display, size_t shown, size_t total, const char *which,
              const char *view)
{
    if (shown < total)
        display_paragraph(display, TONE_NOTE,
                          "These are the %s %zu of %zu. To see all: report --view %s --limit 0",
                          which, shown, total, view);
}

// The processes of which something holds.
struct affected {
    size_t count;
    const struct process *first;
};

static void note_if(bool holds, struct affected *affected, const struct process *process)
{
    if (holds && !affected->count++)
        affected->first = process;
}

static const char *name_affected(struct display *display, struct affected affected)
{
    if (affected.count == 1)
        return display_text(display, "Process %" PRId64, affected.first->pid);
    return display_text(display, "Each of %zu processes, such as %" PRId64 ",", affected.count,
                        affected.first->pid);
}

static void show_process_caveats(const struct run *run, struct display *display)
{
    struct affected unended = {0}, incomplete = {0}, missing = {0}, stuck = {0};
    int64_t lost_pauses = 0, lost_events = 0;

    FOR_EACH_SELECTED (process, run) {
        note_if(!process->has_summary, &unended, process);
        note_if(process->incomplete, &incomplete, process);
        note_if(process->record.missing, &missing, process);
        note_if(process->unfinished.age_ns >= NS_PER_S, &stuck, process);
        accumulate(&lost_pauses, process->lost_pauses);
        accumulate(&lost_events, process->totals.lost_events);
    }
    raise_to(&lost_events, lost_pauses);
    if (!run->filter->pids.count && !filter_narrows_time(run->filter))
        raise_to(&lost_events, run->loss.events);
    if (lost_events > 0)
        display_paragraph(display, TONE_WARNING,
                          "%" PRId64 " records were lost, at least %" PRId64 " of them pauses. "
                          "Figures that miss them are marked *.",
                          lost_events, lost_pauses);
    if (missing.count)
        display_paragraph(display, TONE_WARNING, "%s was recorded only in part: %s",
                          name_affected(display, missing), missing.first->record.missing);
    if (incomplete.count)
        display_paragraph(display, TONE_WARNING, "%s has totals that fall short, marked *: %s",
                          name_affected(display, incomplete), incomplete.first->incomplete);
    if (stuck.count)
        display_paragraph(
            display, TONE_WARNING, "%s was in a pause when last seen, and had been for %s.",
            name_affected(display, stuck), format_duration(stuck.first->unfinished.age_ns).text);
    if (unended.count)
        display_paragraph(display, TONE_NOTE,
                          "%s has no summary record, so its figures end where the recording does.",
                          name_affected(display, unended));
}

void show_caveats(const struct run *run, struct display *display)
{
    const struct filter *filter = run->filter;

    if (run->cut_off)
        display_paragraph(display, TONE_WARNING, "%s", run->cut_off);
    if (!run->processes.count)
        display_paragraph(display, TONE_WARNING, "The recording holds no Poly/ML process.");
    if (run->loss.processes > 0 || run->loss.threads > 0)
        display_paragraph(display, TONE_WARNING,
                          "The collector's tables were full, so %" PRId64 " processes and %" PRId64
                          " threads are left out.",
                          run->loss.processes, run->loss.threads);
    show_process_caveats(run, display);
    if (filter->by_counter)
        display_paragraph(display, TONE_NOTE,
                          "Only time that ends in a pause or sample at which user counter %d was "
                          "not zero is covered.",
                          filter->counter);
    if (filter_narrows_time(filter))
        display_paragraph(display, TONE_NOTE,
                          "Pauses count whole. Figures marked ~ are estimates, shared out by time "
                          "where the selection cuts through an interval.");
}
