// The watch of the ranks, without MPI: on a made-up clock, and then on its own threads.
#include "lockstep/comm/watchdog.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <future>

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

// A box for each rank; eight ranks share a host.
class Mailroom {
 public:
  explicit Mailroom(int ranks) {
    for (int rank = 0; rank < ranks; ++rank) {
      hosts.push_back("node" + std::to_string(rank / 8));
      boxes.emplace_back(*this, rank);
    }
  }

  struct Box final : Post {
    Box(Mailroom& its_room, int its_rank) : room(its_room), rank(its_rank) {}
    void send(int to, const Letter& letter) override {
      const std::scoped_lock lock(room.mutex);
      ++room.letters;
      if ((room.hosts[to] == room.cut_off) == (room.hosts[rank] == room.cut_off)) {
        room.boxes[to].held.push_back(letter);
      }
    }
    std::optional<Letter> receive() override {
      const std::scoped_lock lock(room.mutex);
      if (held.empty()) return std::nullopt;
      const Letter letter = held.front();
      held.pop_front();
      return letter;
    }
    Mailroom& room;
    int rank;
    std::deque<Letter> held;
  };

  std::mutex mutex;
  std::vector<std::string> hosts;
  std::deque<Box> boxes;
  std::string cut_off;  // A host.
  int64_t letters = 0;
};

constexpr double timeout = 30;
constexpr double time_to_verdict = timeout + 4;

class Cluster {
 public:
  struct Rank {
    RankReport report{.phase = {"training"}, .step = 7};
    bool advances = true;
    bool is_stopped = false;
  };

  explicit Cluster(int size) : room(size), ranks(size) {
    const WatchActions actions{[this](const Stall& stall) {
                                 if (!stall.cause.empty()) stalls.push_back(stall);
                               },
                               [this](const std::string& text) { shown.push_back(text); }};
    for (int rank = 0; rank < size; ++rank) {
      watches.emplace_back(rank, room.hosts, room.boxes[rank], actions, 0);
    }
  }

  void make_wait(RankSet waiters, const char* what, RankSet peers) {
    for (int rank = waiters.first; rank <= waiters.last; rank += waiters.stride) {
      ranks[rank].advances = false;
      ranks[rank].report.awaited = {what};
      ranks[rank].report.waits_for_peers = true;
      ranks[rank].report.peers = peers;
    }
  }

  void pass(double seconds) {
    constexpr double tick = 0.125;
    for (const double end = now_ + seconds; now_ < end;) {
      now_ += tick;
      for (size_t i = 0; i < ranks.size(); ++i) {
        RankReport& report = ranks[i].report;
        report.quiet = ranks[i].advances ? 0 : report.quiet + tick;
        if (!ranks[i].is_stopped) watches[i].tick(now_, report, timeout);
      }
    }
  }

  // Not before the timeout, soon after it, and from one rank.
  Stall await_stall() {
    pass(timeout - 1);
    EXPECT_THAT(stalls, IsEmpty());
    pass(time_to_verdict - timeout + 1);
    EXPECT_EQ(stalls.size(), 1);
    return stalls.empty() ? Stall{} : stalls.front();
  }

  Mailroom room;
  std::vector<Rank> ranks;
  std::deque<Watch> watches;
  std::vector<Stall> stalls;
  std::vector<std::string> shown;

 private:
  double now_ = 0;
};

TEST(Watch, AnyOneRankThatFreezesAtAnyTimeIsNamedOnce) {
  for (int round = 0; round < 60; ++round) {
    const int size = 2 + (round % 11);
    const int victim = round % 3 == 0 ? 0 : 7 * round % size;
    const bool whole_process = round % 2 == 0;
    Cluster cluster(size);
    cluster.pass(1 + 0.15 * round);
    cluster.make_wait({0, 1, victim - 1}, "a sum", {});
    cluster.make_wait({victim + 1, 1, size - 1}, "a sum", {});
    cluster.ranks[victim].advances = false;
    cluster.ranks[victim].is_stopped = whole_process;
    const Stall stall = cluster.await_stall();
    EXPECT_THAT(stall.cause,
                StartsWith("rank " + std::to_string(victim) + " on " + cluster.room.hosts[victim] +
                           (whole_process ? " has not answered" : " has made no progress")));
    EXPECT_THAT(stall.cause, HasSubstr("in training at step 7"));
    EXPECT_THAT(stall.ranks, HasSubstr("waiting for a sum in training at step 7"));
  }
}

TEST(Watch, RanksMayWaitForEverDownAChainThatEndsInOneThatAdvances) {
  Cluster cluster(4);
  for (const int rank : {0, 1, 2}) cluster.make_wait({rank, 1, rank}, "a sum", {rank, 1, rank + 1});
  cluster.pass(10 * timeout);
  EXPECT_THAT(cluster.stalls, IsEmpty());
}

TEST(Watch, AWaitUnderADeadlineIsSilenceOnlyAfterIt) {
  Cluster cluster(2);
  cluster.make_wait({0, 1, 0}, "a broadcast", {});
  cluster.ranks[1] = {{.awaited = {"a server"}, .allowance = 100}, /*advances=*/false};
  cluster.pass(100);
  EXPECT_THAT(cluster.await_stall().cause, HasSubstr("waiting for a server"));
}

TEST(Watch, AGroupInDifferentCollectivesIsFoundWhileAnotherAdvances) {
  Cluster cluster(6);
  const RankSet odd{1, 2, 5};
  cluster.make_wait(odd, "a sum", odd);
  cluster.make_wait({3, 1, 3}, "a gather", odd);
  const std::string cause = cluster.await_stall().cause;
  EXPECT_THAT(cause, StartsWith("rank 3 on node0 waited over 30 s for a gather"));
  EXPECT_THAT(cause, HasSubstr("different collectives"));
}

TEST(Watch, ALoneRankWhoseDeviceHangsEndsItself) {
  Cluster cluster(1);
  cluster.make_wait({0, 1, 0}, "the GPU", no_ranks);
  EXPECT_THAT(cluster.await_stall().cause, HasSubstr("for the GPU"));
}

TEST(Watch, BothSidesOfACutLinkEnd) {
  Cluster cluster(24);
  cluster.pass(5);
  cluster.room.cut_off = "node1";
  cluster.make_wait({0, 1, 23}, "a sum", {});
  cluster.pass(timeout + 6);
  ASSERT_FALSE(cluster.stalls.empty());
  EXPECT_THAT(cluster.stalls[0].cause, StartsWith("ranks 8-15 on node1 have not answered"));
  EXPECT_TRUE(cluster.stalls[0].has_lost_a_host);
  EXPECT_THAT(cluster.stalls[0].ranks, HasSubstr("ranks 0-7, 16-23 on node0, node2: waiting"));
  for (const Watch& watch : cluster.watches) EXPECT_TRUE(watch.is_ending());
}

TEST(Watch, StatesAreShownOnceWhoeverAsksAndWhicheverJudgeIsLeft) {
  Cluster cluster(4);
  for (Watch& watch : cluster.watches) watch.ask_to_show();
  cluster.pass(5);
  EXPECT_THAT(cluster.shown, ElementsAre(HasSubstr("rank 3 on node0: working in training")));
  cluster.ranks[0].is_stopped = true;
  cluster.watches[1].ask_to_show();
  cluster.pass(5);
  cluster.ranks[3].is_stopped = true;
  cluster.watches[1].ask_to_show();
  cluster.pass(5);
  EXPECT_THAT(cluster.shown, ElementsAre(::testing::_, HasSubstr("rank 0 on node0: not answering"),
                                         HasSubstr("the state of this rank")));
}

TEST(Watch, ARankThatWasKilledIsShownWithItsLastReport) {
  Cluster cluster(3);
  for (const bool is_killed : {false, true}) {
    cluster.ranks[1].is_stopped = is_killed;
    for (Watch& watch : cluster.watches) watch.look_for_missing();
    cluster.pass(0.75);
  }
  EXPECT_THAT(cluster.shown, ElementsAre(StartsWith("rank 1 on node0 has not answered")));
}

TEST(Watch, ANewPhaseIsKnownWithoutWaitingForTheNextReport) {
  Cluster cluster(3);
  cluster.pass(0.5);
  cluster.ranks[1].report.phase = {"evaluation"};
  cluster.pass(0.125);
  cluster.ranks[1].is_stopped = true;
  EXPECT_THAT(cluster.await_stall().cause, HasSubstr("last heard in evaluation"));
}

TEST(Watch, AThousandRanksSendTwoLettersASecondEach) {
  Cluster cluster(1024);
  cluster.make_wait({1, 1, 1023}, "a broadcast", {});
  cluster.pass(timeout + 10);
  EXPECT_THAT(cluster.stalls, IsEmpty());
  EXPECT_LE(cluster.room.letters, 2 * 1024 * (timeout + 10));
}

TEST(RankSet, ACoverHoldsItsMembersAndKeepsAStride) {
  RankSet set = no_ranks;
  for (const int rank : {10, 2, 6}) set = covering(set, {rank, 1, rank});
  EXPECT_EQ(set, (RankSet{2, 4, 10}));
  EXPECT_EQ(covering(set, {3, 1, 3}), (RankSet{2, 1, 10}));
}

TEST(Heartbeat, OfAThreadThatWorksForOtherRanksIsNoSignOfThisOne) {
  Activity& activity = this_ranks_activity();
  activity.take_beat();
  std::jthread([] {
    ignore_this_threads_heartbeats();
    heartbeat();
  }).join();
  EXPECT_FALSE(activity.take_beat());
  std::jthread(heartbeat).join();
  EXPECT_TRUE(activity.take_beat());
}

// Three ranks, each a thread with a Watchdog. Ranks 0 and 2 wait; rank 1 does `work`.
class ThreadedWatch : public ::testing::Test {
 protected:
  void run(const std::function<void(Activity&, Watchdog&)>& work) {
    std::promise<void> finish;
    const std::shared_future<void> finished = finish.get_future();
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int rank = 0; rank < 3; ++rank) {
      threads.emplace_back([&, rank] {
        Activity activity;
        activity.phase = {"training", 3};
        if (rank != 1) activity.engage({Engagement::Kind::waiting, "a sum", {}});
        const auto note = [this](const std::string& text) { keep(text); };
        Watchdog watchdog(activity,
                          {.timeout = 2,
                           .rank = rank,
                           .actions = {[=](const Stall& stall) { note(stall.cause); }, note},
                           .keep_company = note,
                           .seconds_between_lines = 1,
                           .seconds_between_ticks = 0.01});
        watchdog.connect(rank, room_.hosts, room_.boxes[rank]);
        if (rank == 1) {
          work(activity, watchdog);
          finish.set_value();
        }
        finished.wait();
        watchdog.disconnect();
      });
    }
  }

  void keep(const std::string& text) {
    const std::scoped_lock lock(room_.mutex);
    said_ += text + "\n";
  }

  std::string said() {
    const std::scoped_lock lock(room_.mutex);
    return said_;
  }

  // Repeats `step` until the watchdogs have said `words` that often, or for 20 s.
  void until_said(const std::string& words, int times, const std::function<void()>& step) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    for (size_t from = 0; times > 0 && std::chrono::steady_clock::now() < end; step()) {
      if (const size_t found = said().find(words, from); found != std::string::npos) {
        from = found + 1;
        --times;
      }
    }
    EXPECT_EQ(times, 0) << words << " is not in:\n" << said();
  }

  static void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

  Mailroom room_{3};
  std::string said_;
};

TEST_F(ThreadedWatch, ARankLivesOnHeartbeatsFromAnyThreadAndIsEndedWithoutThem) {
  run([&](Activity& activity, Watchdog& watchdog) {
    std::jthread([&] {
      until_said("still running: rank", 3, [&] {
        activity.beat();
        activity.assign("trial 2");
        nap();
      });
    }).join();
    EXPECT_THAT(said(), ::testing::Not(HasSubstr("has made no progress")));
    watchdog.report_failure();
    until_said("rank 1 on node0: failed in training at step 3 of trial 2", 1, nap);
    until_said("rank 1 on node0 has made no progress", 1, nap);
  });
}

TEST_F(ThreadedWatch, UseOfTheProcessorIsProgressOnlyWhileComputing) {
  run([&](Activity& activity, Watchdog& /*watchdog*/) {
    activity.engage({.kind = Engagement::Kind::computing});
    until_said("still running: rank", 3, [] {});
    EXPECT_THAT(said(), ::testing::Not(HasSubstr("has made no progress")));
    activity.engage({});
    until_said("rank 1 on node0 has made no progress", 1, [] {});
  });
}

}  // namespace
}  // namespace lockstep
