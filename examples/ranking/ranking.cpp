// Makes up N players and prints the best three: ranking N
//
// It allocates more than it needs to, on purpose. docs/walkthrough-cpp.md finds out where.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

struct Player {
  std::string name;
  int score;
};

std::vector<Player> make_players(int count) {
  std::vector<Player> players;
  for (int i = 0; i < count; i++) {
    int score = (i % 10007) * 7919 % 10007;
    players.push_back({"player-number-" + std::to_string(i), score});
  }
  return players;
}

bool is_better(Player a, Player b) {
  return a.score != b.score ? a.score > b.score : a.name < b.name;
}

void rank(std::vector<Player> &players) {
  std::sort(players.begin(), players.end(), is_better);
}

int main(int argc, char **argv) {
  std::vector<Player> players = make_players(argc > 1 ? std::atoi(argv[1]) : 100);
  rank(players);
  for (size_t i = 0; i < 3 && i < players.size(); i++) {
    std::printf("%5d %s\n", players[i].score, players[i].name.c_str());
  }
}
